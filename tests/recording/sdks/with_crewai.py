from common import MODEL, NAME, PROMPT, TURNS, URL, lookup
from crewai import LLM, Agent, Crew, Task
from crewai.events import crewai_event_bus
from crewai.tools import tool
from openinference.instrumentation.crewai import CrewAIInstrumentor

CrewAIInstrumentor().instrument(use_event_listener=True)
agent = Agent(
    role=NAME,
    goal="Answer.",
    backstory="None.",
    llm=LLM(model=MODEL, base_url=URL),
    tools=[tool(lookup)],
    max_iter=TURNS,
)
task = Task(description=PROMPT, expected_output="A status.", agent=agent)
try:
    Crew(agents=[agent], tasks=[task]).kickoff()
finally:
    crewai_event_bus.flush()
