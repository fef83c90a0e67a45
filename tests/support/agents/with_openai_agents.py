"""With the argument `name-steps`, it has the processor that users wrote for earlier releases."""

import json
import sys
from contextlib import suppress
from uuid import uuid4

from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    Model,
    ModelResponse,
    OutputGuardrailTripwireTriggered,
    Runner,
    Usage,
    function_tool,
    generation_span,
    input_guardrail,
    output_guardrail,
)
from openai.types.responses import (
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor

from tests.support.agents import common, staging
from tests.support.agents.common import BLOCKED, DONE, MARKER, PROMPT


class NameSteps(SpanProcessor):
    def on_start(self, span, parent_context=None):
        parent = trace.get_current_span(parent_context)
        if parent.is_recording():
            inherited = parent.attributes.get("gen_ai.agent.name")
            if name := parent.name if span.name == "turn" else inherited:
                span.set_attribute("gen_ai.agent.name", name)


provider = common.start_tracing()
if "name-steps" in sys.argv:
    provider.add_span_processor(NameSteps())
# This also takes the place of the SDK's own exporter, so nothing goes to OpenAI.
OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)


class Call(str):
    """The name of a tool to call."""


class Scripted(Model):
    """Traces its answers as the SDK's Chat Completions model does."""

    def __init__(self, script):
        self.steps = iter(script)

    async def get_response(self, system_instructions, *args, **kwargs):
        messages = [
            {"role": "system", "content": system_instructions},
            {"role": "user", "content": PROMPT},
        ]
        with generation_span(model="scripted", input=messages) as span:
            step = next(self.steps)
            if staged := staging.scene.get(None):
                await staging.ask_provider()
            if isinstance(step, Exception):
                raise step
            if step is common.hang:
                await step()
            if isinstance(step, Call):
                arguments = '{"input": "go"}' if step == "ask" else "{}"
                arguments = json.dumps({"query": MARKER}) if staged else arguments
                item = ResponseFunctionToolCall(
                    type="function_call", call_id=uuid4().hex, name=step, arguments=arguments
                )
                call = {"id": item.call_id, "function": {"name": step, "arguments": arguments}}
                said = {"content": None, "tool_calls": [call]}
            else:
                text = ResponseOutputText(type="output_text", text=step, annotations=[])
                item = ResponseOutputMessage(
                    id="m", type="message", role="assistant", status="completed", content=[text]
                )
                said = {"content": step}
            span.span_data.output = [{"role": "assistant", **said}]
        return ModelResponse(output=[item], usage=Usage(), response_id=None)

    def stream_response(self, *args, **kwargs):
        raise NotImplementedError


@function_tool
async def search():
    return MARKER


@function_tool
async def flaky():
    raise RuntimeError(MARKER)


@function_tool(needs_approval=True)
async def deploy():
    return MARKER


@function_tool
async def wait():
    await common.hang()


def trip(context, agent, text):
    return GuardrailFunctionOutput(output_info=MARKER, tripwire_triggered=True)


def agent(name, *script, tools=(search, flaky, deploy, wait), **options):
    options["instructions"] = f"You are {name}. {MARKER}"
    return Agent(name=name, model=Scripted(script), tools=list(tools), **options)


async def main():
    for each in (
        agent("clean", Call("search"), DONE),
        agent("blocked", BLOCKED),
        agent("known", DONE),
        agent("recovered", Call("flaky"), DONE),
        agent("paused", Call("deploy")),
        agent("outer", Call("ask"), DONE, tools=[agent("inner", BLOCKED).as_tool("ask", "Ask")]),
        agent("triage", Call("transfer_to_expert"), handoffs=[agent("expert", BLOCKED)]),
    ):
        await Runner.run(each, PROMPT)
    with suppress(InputGuardrailTripwireTriggered):
        await Runner.run(agent("guarded", DONE, input_guardrails=[input_guardrail(trip)]), PROMPT)
    with suppress(OutputGuardrailTripwireTriggered):
        await Runner.run(agent("gagged", DONE, output_guardrails=[output_guardrail(trip)]), PROMPT)
    with suppress(RuntimeError):
        await Runner.run(agent("errored", Call("search"), RuntimeError(MARKER)), PROMPT)
    await common.leave_hanging(
        Runner.run(agent("hung", Call("search"), Call("wait")), PROMPT),
        Runner.run(agent("known", Call("wait")), PROMPT),
        Runner.run(agent("stuck", common.hang), PROMPT),
    )


async def perform(scene):
    script = [*map(Call, scene.calls), DONE]
    await Runner.run(agent(scene.agent, *script, tools=STAGED_TOOLS), PROMPT, max_turns=100)


STAGED_TOOLS = [function_tool(staging.lookup), function_tool(staging.wait)]
staging.run_program(main, perform)
