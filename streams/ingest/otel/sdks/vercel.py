"""Vercel's AI SDK: GenAI conventions from version 7, and its own `ai.*` spans before."""

from fleetpulse.streams.ingest.otel.sdks.sdk import Sdk
from fleetpulse.streams.ingest.otel.span import Role

_CALLS = {"generateText": "doGenerate", "generateObject": "doGenerate"}
_CALLS |= {"streamText": "doStream", "streamObject": "doStream"}
_ROLES: dict[str, Role] = {
    **{f"ai.{call}": "run" for call in _CALLS},
    **{f"ai.{call}.{step}": "model" for call, step in _CALLS.items()},
    "ai.toolCall": "tool",
}

SDK = Sdk(
    scopes=("gen_ai",),
    span_names=tuple(_ROLES),
    roles=_ROLES,
    aliases={
        "ai.telemetry.functionId": "gen_ai.agent.name",
        "ai.model.id": "gen_ai.request.model",
        "ai.response.text": "final_result",
        "ai.response.finishReason": "gen_ai.response.finish_reasons",
        "ai.toolCall.name": "gen_ai.tool.name",
        "ai.toolCall.id": "gen_ai.tool.call.id",
        "ai.toolCall.args": "gen_ai.tool.call.arguments",
        "ai.toolCall.result": "gen_ai.tool.call.result",
        "ai.usage.inputTokens": "gen_ai.usage.input_tokens",
        "ai.usage.outputTokens": "gen_ai.usage.output_tokens",
        "ai.usage.promptTokens": "gen_ai.usage.prompt_tokens",
        "ai.usage.completionTokens": "gen_ai.usage.completion_tokens",
    },
)
