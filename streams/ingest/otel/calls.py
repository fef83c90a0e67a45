"""How a span ended, and what a tool or model call reports."""

import re
from collections.abc import Iterator

from fleetpulse.schemas.vocabulary import ToolOutcome
from fleetpulse.streams.ingest.otel.answers import parse_json
from fleetpulse.streams.ingest.otel.error_types import raised
from fleetpulse.streams.ingest.otel.raw import Attributes, RawSpan
from fleetpulse.streams.ingest.outcomes import Judgement

GUARDRAIL = Judgement("blocked", "guardrail")
_PAUSED = Judgement("clean", "paused")

# Exceptions that SDKs use for control flow. They are not failures.
_CONTROL_FLOW = {
    **dict.fromkeys(("GraphInterrupt", "NodeInterrupt"), _PAUSED),
    **dict.fromkeys(("ApprovalRequired", "CallDeferred"), _PAUSED),
    "ParentCommand": Judgement("clean", "handoff"),
}
_TRIPPED = re.compile(r"\w*guardrail ?tripwire ?triggered", re.IGNORECASE)
_CANCELLATIONS = ("CancelledError", "GeneratorExit")
# The OpenAI Agents SDK says these in a span's status.
_CANCELLED = ("Tool execution cancelled", "Function span cancelled")
_REJECTED = "was manually rejected by user"

_INPUT_TOKENS = (
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
)
_OUTPUT_TOKENS = (
    *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    "llm.token_count.completion",
)
_TOKEN_COUNT = re.compile(r"(\d{1,12})(?:\.0)?", re.ASCII)


def ending(span: RawSpan) -> Judgement | None:
    classes = raised(span)
    if span.failed and any(_TRIPPED.match(text[:200]) for text in (span.status_message, *classes)):
        return GUARDRAIL
    if classes and classes[-1] in _CONTROL_FLOW:
        return _CONTROL_FLOW[classes[-1]]
    return Judgement("errored", "span_status") if span.failed else None


def call_outcome(span: RawSpan, ended: Judgement | None) -> ToolOutcome | None:
    """None for a call that was paused or cancelled, which neither worked nor failed."""
    if ended == _PAUSED or "pydantic_ai.tool.deferral.name" in span.attributes:
        return None
    if span.status_message.startswith(_CANCELLED) or "".join(raised(span)[-1:]) in _CANCELLATIONS:
        return None
    if ended == GUARDRAIL or (span.failed and _REJECTED in span.status_message):
        return "denied"
    if ended:
        return "error" if ended.outcome == "errored" else "ok"
    return "error" if _reports_error(span) else "ok"


def tokens(span: RawSpan) -> tuple[int | None, int | None]:
    def first(names: tuple[str, ...]) -> int | None:
        matches = (_TOKEN_COUNT.fullmatch(str(span.attributes.get(name))) for name in names)
        return next((int(match[1]) for match in matches if match), None)

    return first(_INPUT_TOKENS), first(_OUTPUT_TOKENS)


def denials(span: RawSpan) -> Iterator[Attributes]:
    """The events that record a call's refusal."""
    for name, attributes in span.events:
        decided = name == "pydantic_ai.approval.decision"
        if decided and attributes.get("pydantic_ai.approval.approved") is False:
            yield attributes


def _reports_error(span: RawSpan) -> bool:
    """An SDK that hands the error to the model may leave the span's status unset."""
    attributes = span.attributes
    if attributes.get("error.type") or attributes.get("gen_ai.tool.status") == "error":
        return True
    output = attributes.get("output.value")
    if not isinstance(output, str) or "tool_call_id" not in output:
        return False
    match parse_json(output):
        case {"type": "tool", "status": "error"} | {"type": "tool", "data": {"status": "error"}}:
            return True
    return False
