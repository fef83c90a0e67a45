import asyncio

from common import MODEL, NAME, PROMPT, TURNS, URL, lookup
from google.adk.agents import Agent, RunConfig
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner

agent = Agent(name=NAME, model=LiteLlm(f"openai/{MODEL}", api_base=URL), tools=[lookup])
asyncio.run(InMemoryRunner(agent).run_debug(PROMPT, run_config=RunConfig(max_llm_calls=TURNS)))
