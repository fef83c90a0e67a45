from common import MODEL, NAME, PROMPT, TURNS, URL, lookup
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

Agent.instrument_all()
model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=URL))
agent = Agent(model, name=NAME, tools=[lookup])
agent.run_sync(PROMPT, usage_limits=UsageLimits(request_limit=TURNS))
