from contextlib import suppress

from pydantic_ai import Agent, DeferredToolRequests, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from tests.support.agents import common, staging
from tests.support.agents.common import BLOCKED, DONE, MARKER, PROMPT

common.start_tracing()
Agent.instrument_all()


def agent(name, *script):
    """Each step of the script is a tool to call, a text to say, an error, or None to hang."""
    steps = iter(script)

    async def model(messages, info):
        step = next(steps)
        if isinstance(step, Exception):
            raise step
        if step is None:
            await common.hang()
        part = ToolCallPart(step.__name__, {}) if callable(step) else TextPart(step)
        return ModelResponse(parts=[part])

    made = Agent(FunctionModel(model), name=name, output_type=[str, DeferredToolRequests])
    for tool in filter(callable, script):
        made.tool_plain(requires_approval=tool is deploy)(tool)
    return made


async def search():
    return MARKER


async def flaky():
    raise ModelRetry(MARKER)


async def deploy():
    return MARKER


async def delegate():
    return (await agent("inner", BLOCKED).run(PROMPT)).output


async def main():
    await agent("clean", search, DONE).run(PROMPT)
    await agent("blocked", BLOCKED).run(PROMPT)
    await agent("recovered", flaky, DONE).run(PROMPT)
    await agent("paused", deploy).run(PROMPT)
    await agent("outer", delegate, DONE).run(PROMPT)
    with suppress(RuntimeError):
        await agent("errored", search, RuntimeError(MARKER)).run(PROMPT)
    await common.leave_hanging(
        agent("hung", search, common.hang).run(PROMPT), agent("stuck", None).run(PROMPT)
    )


async def perform(scene):
    calls = iter(scene.calls)

    async def model(messages, info):
        await staging.ask_provider()
        name = next(calls, None)
        part = ToolCallPart(name, {"query": MARKER}) if name else TextPart(DONE)
        usage = RequestUsage(input_tokens=scene.tokens, output_tokens=1)
        return ModelResponse(parts=[part], usage=usage)

    tools = [staging.lookup, staging.wait]
    await Agent(FunctionModel(model), name=scene.agent, tools=tools).run(PROMPT)


staging.run_program(main, perform)
