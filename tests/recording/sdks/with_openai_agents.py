from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from common import MODEL, NAME, PROMPT, TURNS, URL, lookup
from openai import AsyncOpenAI
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

OpenAIAgentsInstrumentor().instrument()  # It replaces the SDK's own exporter.
model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=URL))
agent = Agent(NAME, instructions="Answer.", model=model, tools=[function_tool(lookup)])
Runner.run_sync(agent, PROMPT, max_turns=TURNS)
