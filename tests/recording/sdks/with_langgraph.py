from common import MODEL, NAME, PROMPT, TURNS, URL, lookup
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openinference.instrumentation.langchain import LangChainInstrumentor

LangChainInstrumentor().instrument()
model = ChatOpenAI(model=MODEL, base_url=URL).bind_tools([lookup])
graph = StateGraph(MessagesState)
graph.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode([lookup], handle_tool_errors=True))
graph.add_edge(START, "agent").add_edge("tools", "agent")
graph.add_conditional_edges("agent", tools_condition)
graph.compile(name=NAME).invoke({"messages": [("user", PROMPT)]}, {"recursion_limit": 2 * TURNS})
