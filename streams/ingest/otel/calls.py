"""How a span ended, and what a tool or model call reports."""

import re
from collections.abc import Iterator

from fleetpulse.schemas.vocabulary import ToolOutcome
from fleetpulse.streams.ingest.otel.answers import choices, parse_json
from fleetpulse.streams.ingest.otel.error_types import raised
from fleetpulse.streams.ingest.otel.raw import FINISH_REASONS, Attributes, RawSpan
from fleetpulse.streams.ingest.outcomes import TURN_LIMIT, Judgement

GUARDRAIL = Judgement("blocked", "guardrail")
PAUSED = Judgement("clean", "paused")
FAILED = Judgement("errored", "span_status")
CANCELLED = Judgement("clean", "cancelled")
"""It neither worked nor failed, so it gives no outcome."""
_CLOSED = Judgement("clean", "closed")

# Exceptions that SDKs use for control flow. They are not failures.
_CONTROL_FLOW = {
    **dict.fromkeys(("GraphInterrupt", "NodeInterrupt"), PAUSED),
    **dict.fromkeys(("ApprovalRequired", "CallDeferred"), PAUSED),
    **dict.fromkeys(("CancelledError", "KeyboardInterrupt", "AbortError"), CANCELLED),
    "ParentCommand": Judgement("clean", "handoff"),
    "GeneratorExit": _CLOSED,  # Its caller had what it needed, and stopped reading.
}
_TRIPPED = re.compile(r"\w*guardrail ?tripwire ?triggered", re.IGNORECASE)
# A run that ends while its model still wants a tool was stopped by its SDK.
_RUN_ENDINGS = {
    **dict.fromkeys(("tool_calls", "tool-calls", "tool_call"), TURN_LIMIT),
    **dict.fromkeys(("limit_turns", "limit_total_tokens", "limit_output_tokens"), TURN_LIMIT),
    **dict.fromkeys(("guardrail_intervened", "content_filter", "content-filter"), GUARDRAIL),
    "cancelled": CANCELLED,
    "interrupt": PAUSED,
}
_LAST_WORD = re.compile(r"([\w-]+)\W*$")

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


def ending(span: RawSpan, is_run: bool) -> Judgement | None:
    classes = raised(span)
    if span.failed and any(_TRIPPED.match(text[:200]) for text in (span.status_message, *classes)):
        return GUARDRAIL
    last = classes[-1] if classes else str(span.attributes.get("error.type")).rpartition(".")[2]
    if last in _CONTROL_FLOW:
        return _CONTROL_FLOW[last]
    if span.failed:
        return FAILED
    return _RUN_ENDINGS.get(finish_reason(span) or "") if is_run else None


def finish_reason(span: RawSpan) -> str | None:
    """The last one, from an attribute, an event or an output message."""
    found = [span.attributes.get(FINISH_REASONS)]
    found += (each.get("finish_reason") for each in choices(span))
    if not any(found):
        match parse_json(span.attributes.get("gen_ai.output.messages")):
            case [*_, {"finish_reason": str(reason)}]:
                found = [reason]
    word = _LAST_WORD.search(str(next(filter(None, reversed(found)), ""))[-64:])
    return word[1] if word else None


def call_outcome(span: RawSpan, ended: Judgement | None) -> ToolOutcome | None:
    """None for a call that was paused or cancelled, which neither worked nor failed."""
    if ended in (PAUSED, CANCELLED, _CLOSED):
        return None
    if ended == GUARDRAIL:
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
