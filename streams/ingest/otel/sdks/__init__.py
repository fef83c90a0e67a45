"""What is particular to each SDK. A new one is a file with an `SDK`, and a line here."""

from fleetpulse.streams.ingest.otel.raw import RawSpan
from fleetpulse.streams.ingest.otel.sdks import (
    agent_framework,
    claude_code,
    crewai,
    langgraph,
    openai_agents,
    openllmetry,
    pydantic_ai,
    smolagents,
    strands,
    vercel,
)
from fleetpulse.streams.ingest.otel.sdks.sdk import Sdk

_SDKS = (
    agent_framework.SDK,
    claude_code.SDK,
    crewai.SDK,
    langgraph.SDK,
    openai_agents.SDK,
    openllmetry.SDK,
    pydantic_ai.SDK,
    smolagents.SDK,
    strands.SDK,
    vercel.SDK,
)
_CONVENTIONAL = Sdk(steps_have_runs=False)


def sdk_of(span: RawSpan) -> Sdk:
    """Google's ADK, for one, needs nothing beyond the conventions."""
    for sdk in _SDKS:
        if span.scope.startswith(sdk.scopes) or span.name.startswith(sdk.span_names):
            return sdk
    return next((sdk for sdk in _SDKS if sdk.attribute in span.attributes), _CONVENTIONAL)
