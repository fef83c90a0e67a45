"""LangGraph and LangChain's `create_agent`, through OpenInference.

A graph's run is an agent, and so is each node that the user named. Stock nodes are its steps.
"""

from itertools import accumulate

from fleetpulse.schemas import langgraph
from fleetpulse.streams.ingest.otel.answers import parse_json
from fleetpulse.streams.ingest.otel.raw import RawSpan
from fleetpulse.streams.ingest.otel.sdks.sdk import Meaning, Sdk

_MAX_DEPTH = 32


def _refine(span: RawSpan, meaning: Meaning) -> None:
    parsed = parse_json(span.attributes.get("metadata"))
    metadata = parsed if isinstance(parsed, dict) else {}
    if meaning.role == "run" and "tool.name" in span.attributes:
        meaning.role = "tool"  # The instrumentation takes any name with "agent" in it for one.
    in_node = "langgraph_node" in metadata
    if meaning.role in ("run", "other") and (in_node or not meaning.agent):
        is_run = langgraph.is_run(span.name, metadata)
        meaning.role = "run" if is_run else "other"
        if is_run:
            meaning.agent = meaning.agent or span.name
        elif not (in_node or any(span.parent_id)) and span.scope.startswith(SDK.scopes):
            # Older versions do not mark a graph's own span, and it looks like any chain's.
            meaning.role, meaning.agent, meaning.naming = "run", span.name, "if_expected"
    if in_node:
        meaning.has_run = True
        meaning.agent = meaning.agent or langgraph.agent_of(metadata)
        is_graph = meaning.role == "run" and span.name != metadata["langgraph_node"]
        meaning.lineage = () if is_graph else _lineage(metadata)


def _lineage(metadata: dict[str, object]) -> tuple[str, ...]:
    """Each node's namespace starts with that of the node around it."""
    nodes = str(metadata.get("langgraph_checkpoint_ns") or "").split("|", _MAX_DEPTH)
    spaces = zip(nodes, accumulate(nodes, "{}|{}".format), strict=True)
    named = [space for node, space in spaces if not langgraph.is_stock(node.partition(":")[0])]
    if langgraph.is_stock(str(metadata["langgraph_node"])) and metadata.get("lc_agent_name"):
        return ()  # Nothing in its steps tells one run of that agent from another.
    return tuple(filter(None, named))


SDK = Sdk(
    scopes=("openinference.instrumentation.langchain",),
    attribute="metadata",
    steps_have_runs=False,
    refine=_refine,
)
