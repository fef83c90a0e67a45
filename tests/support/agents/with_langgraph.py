from contextlib import suppress
from uuid import uuid4

from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from openinference.instrumentation.langchain import LangChainInstrumentor

from tests.support.agents import common, staging
from tests.support.agents.common import BLOCKED, DONE, MARKER, PROMPT

LangChainInstrumentor().instrument(tracer_provider=common.start_tracing())


@tool
async def flaky() -> str:
    """Fails."""
    raise RuntimeError(MARKER)


async def say(state, text):
    return {"messages": [await FakeListChatModel(responses=[text]).ainvoke(state["messages"])]}


async def clean(state):
    return await say(state, DONE)


async def blocked(state):
    return await say(state, BLOCKED)


async def silent(state):
    """Passes on what others said, which is not held against it."""
    return state


async def recovered(state):
    with suppress(RuntimeError):
        await flaky.ainvoke({})
    return await say(state, DONE)


async def paused(state):
    await say(state, DONE)
    interrupt(MARKER)


async def errored(state):
    await say(state, DONE)
    raise RuntimeError(MARKER)


async def inner(state):
    return await say(state, BLOCKED)


async def outer(state):
    await graph(inner).ainvoke(state)
    return await say(state, DONE)


async def hung(state):
    await say(state, DONE)
    await common.hang()


async def stuck(state):
    await common.hang()


def graph(*nodes, name=None):
    builder = StateGraph(MessagesState).add_sequence(nodes)
    builder.add_conditional_edges(START, lambda state: nodes[0].__name__)
    builder.add_conditional_edges(nodes[-1].__name__, lambda state: "__end__")
    return builder.compile(checkpointer=InMemorySaver(), name=name)


def run(*nodes, name=None):
    config = {"configurable": {"thread_id": "1"}}
    return graph(*nodes, name=name).ainvoke({"messages": [PROMPT]}, config)


async def main():
    await run(clean, blocked, silent, name="first")
    await run(recovered, outer, paused, name="second")
    with suppress(RuntimeError):
        await run(errored, name="third")
    await common.leave_hanging(run(hung), run(stuck))


async def perform(scene):
    async def node(state):
        for name in scene.calls:
            await say(state, DONE)
            call = {"type": "tool_call", "name": name, "id": uuid4().hex, "args": {"query": MARKER}}
            await STAGED_TOOLS[name].ainvoke(call)
        return await say(state, DONE)

    node.__name__ = scene.agent
    await run(node)


STAGED_TOOLS = {"lookup": tool(staging.lookup), "wait": tool(staging.wait)}
staging.run_program(main, perform)
