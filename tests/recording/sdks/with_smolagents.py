from common import MODEL, NAME, PROMPT, TURNS, URL, lookup
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import OpenAIModel, ToolCallingAgent, tool

SmolagentsInstrumentor().instrument()
model = OpenAIModel(MODEL, api_base=URL)
ToolCallingAgent([tool(lookup)], model, name=NAME, max_steps=TURNS).run(PROMPT)
