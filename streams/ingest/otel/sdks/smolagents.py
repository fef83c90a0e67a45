"""smolagents, through OpenInference."""

from fleetpulse.streams.ingest.otel.answers import first_input
from fleetpulse.streams.ingest.otel.error_types import raised
from fleetpulse.streams.ingest.otel.raw import RawSpan
from fleetpulse.streams.ingest.otel.sdks.sdk import Meaning, Sdk
from fleetpulse.streams.ingest.outcomes import TURN_LIMIT

_AT_THE_LIMIT = "An agent tried to answer a user query but it got stuck"


def _refine(span: RawSpan, meaning: Meaning) -> None:
    if meaning.role == "run":
        meaning.agent = meaning.agent or span.name.removesuffix(".run")
    elif meaning.tool == "final_answer":
        meaning.role = "step"
    elif meaning.role == "model" and first_input(span.attributes).startswith(_AT_THE_LIMIT):
        meaning.answer = TURN_LIMIT
    # The instrumentation never ends the span of a run that raises.
    meaning.fatal = span.name.startswith("Step ") and "AgentGenerationError" in raised(span)


SDK = Sdk(
    scopes=("openinference.instrumentation.smolagents",),
    attribute="smolagents.max_steps",
    refine=_refine,
)
