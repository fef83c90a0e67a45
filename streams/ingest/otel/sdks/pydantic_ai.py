"""pydantic-ai. Its steps name their agent, so one that does not is a direct call of a model."""

from fleetpulse.streams.ingest.otel.calls import PAUSED
from fleetpulse.streams.ingest.otel.raw import RawSpan
from fleetpulse.streams.ingest.otel.sdks.sdk import Meaning, Sdk


def _refine(span: RawSpan, meaning: Meaning) -> None:
    if "pydantic_ai.tool.deferral.name" in span.attributes:
        meaning.ending = PAUSED


SDK = Sdk(
    scopes=("pydantic-ai",),
    attribute="pydantic_ai.tool.deferral.name",
    steps_have_runs=False,
    refine=_refine,
)
