from common import MODEL, NAME, PROMPT, TURNS, URL, lookup
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from openinference.instrumentation.langchain import LangChainInstrumentor

LangChainInstrumentor().instrument()
agent = create_agent(ChatOpenAI(model=MODEL, base_url=URL), [lookup], name=NAME)
agent.invoke({"messages": [("user", PROMPT)]}, {"recursion_limit": 2 * TURNS})
