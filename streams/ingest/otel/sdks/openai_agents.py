"""The OpenAI Agents SDK, through OpenInference. It records no exception, only a status."""

from fleetpulse.streams.ingest.otel.calls import CANCELLED
from fleetpulse.streams.ingest.otel.raw import RawSpan
from fleetpulse.streams.ingest.otel.sdks.sdk import Meaning, Sdk

_CANCELLED = ("Tool execution cancelled", "Function span cancelled")
_REJECTED = "was manually rejected by user"


def _refine(span: RawSpan, meaning: Meaning) -> None:
    if meaning.role == "run" and not meaning.agent:
        meaning.role = "other"  # a whole workflow
    elif meaning.role == "tool" and not meaning.tool:
        meaning.role = "step"  # a handoff
    if span.status_message.startswith(_CANCELLED):
        meaning.ending = CANCELLED
    meaning.denied = span.failed and _REJECTED in span.status_message


SDK = Sdk(scopes=("openinference.instrumentation.openai_agents",), refine=_refine)
