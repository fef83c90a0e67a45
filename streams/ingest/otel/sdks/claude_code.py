"""Claude Code's own traces. A `claude_code.tool` span holds the wait for approval and the call."""

from fleetpulse.streams.ingest.otel.calls import CANCELLED, FAILED, finish_reason
from fleetpulse.streams.ingest.otel.raw import RawSpan
from fleetpulse.streams.ingest.otel.sdks.sdk import Meaning, Sdk
from fleetpulse.streams.ingest.outcomes import TURN_LIMIT


def _refine(span: RawSpan, meaning: Meaning) -> None:
    attributes = span.attributes
    meaning.naming = "given" if meaning.agent else "service"
    meaning.attended = attributes.get("terminal.type", "non-interactive") != "non-interactive"
    if attributes.get("success") in (False, "false"):
        meaning.ending = meaning.ending or FAILED
    if attributes.get("decision") == "reject":
        meaning.role, meaning.denied = "tool", True
    elif meaning.role == "model" and finish_reason(span) == "tool_use":
        meaning.answer = CANCELLED if meaning.attended else TURN_LIMIT  # if it stays the last


SDK = Sdk(
    span_names=("claude_code.",),
    roles={
        "claude_code.interaction": "run",
        "claude_code.llm_request": "model",
        "claude_code.tool": "other",
        "claude_code.tool.execution": "tool",
    },
    aliases={
        "tool_name": "gen_ai.tool.name",
        "model": "gen_ai.request.model",
        "stop_reason": "gen_ai.response.finish_reasons",
        "input_tokens": "gen_ai.usage.input_tokens",
        "output_tokens": "gen_ai.usage.output_tokens",
        "status_code": "http.response.status_code",
    },
    refine=_refine,
)
