import asyncio

from agent_framework import Agent
from agent_framework.observability import enable_instrumentation
from agent_framework.openai import OpenAIChatCompletionClient
from common import MODEL, NAME, PROMPT, TURNS, URL, lookup

enable_instrumentation(enable_sensitive_data=True)
client = OpenAIChatCompletionClient(model=MODEL, base_url=URL)
client.function_invocation_configuration["max_iterations"] = TURNS
asyncio.run(Agent(client, name=NAME, tools=[lookup]).run(PROMPT))
