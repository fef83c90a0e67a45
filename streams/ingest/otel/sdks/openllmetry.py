"""OpenLLMetry's instrumentation of LangChain."""

from fleetpulse.streams.ingest.otel.raw import RawSpan
from fleetpulse.streams.ingest.otel.sdks.sdk import Meaning, Sdk

_METADATA = "traceloop.association.properties"


def _refine(span: RawSpan, meaning: Meaning) -> None:
    meaning.has_run = f"{_METADATA}.langgraph_node" in span.attributes


SDK = Sdk(
    scopes=("opentelemetry.instrumentation.langchain",),
    aliases={
        f"{_METADATA}.lc_agent_name": "gen_ai.agent.name",
        f"{_METADATA}.ls_model_name": "llm.model_name",
    },
    refine=_refine,
)
