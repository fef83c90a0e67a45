"""Strands Agents. Answers are in a span's events."""

from fleetpulse.streams.ingest.otel.calls import CANCELLED, PAUSED
from fleetpulse.streams.ingest.otel.raw import RawSpan
from fleetpulse.streams.ingest.otel.sdks.sdk import Meaning, Sdk


def _refine(span: RawSpan, meaning: Meaning) -> None:
    if cause := span.attributes.get("strands.cancellation.type"):
        meaning.ending = PAUSED if cause == "GeneratorExit" else CANCELLED


SDK = Sdk(scopes=("strands",), attribute="strands.cancellation.type", refine=_refine)
