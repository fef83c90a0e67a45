from common import MODEL, NAME, PROMPT, TURNS, URL, lookup
from strands import Agent, tool
from strands.models.openai import OpenAIModel

model = OpenAIModel(client_args={"base_url": URL}, model_id=MODEL)
Agent(model, tools=[tool(lookup)], name=NAME)(PROMPT, limits={"turns": TURNS})
