"""Which of LangGraph's spans are runs. `RunStartProcessor` and the reader of traces must agree."""

import re
from collections.abc import Mapping

_STOCK = re.compile(
    r"agent|model|tools|__start__|__end__|(?:pre|post)_model_hook|generate_structured_response"
    r"|.+\.(?:before|after)_(?:agent|model)"
)
_GRAPHS = ("langgraph", "langchain_create_agent", "deepagents")


def is_stock(node: str) -> bool:
    return bool(_STOCK.fullmatch(node))


def is_run(name: str, metadata: Mapping[str, object]) -> bool:
    """A graph's span, or that of a node that the user named."""
    if (node := metadata.get("langgraph_node")) is None:
        named = name in (metadata.get("lc_agent_name"), "LangGraph")
        return named or metadata.get("ls_integration") in _GRAPHS
    # All that runs inside a node has its metadata, with the node's namespace as its own.
    inside = metadata.get("checkpoint_ns", "") == metadata.get("langgraph_checkpoint_ns")
    if name == node and not inside:
        return not is_stock(name)
    return name == metadata.get("lc_agent_name")


def agent_of(metadata: Mapping[str, object]) -> str | None:
    """Whose a span inside a node is. None if it is the graph's, whose name is not here."""
    node = str(metadata.get("langgraph_node"))
    if not is_stock(node):
        return node
    spaces = str(metadata.get("langgraph_checkpoint_ns") or "").split("|")
    around = (space.partition(":")[0] for space in reversed(spaces))
    named = metadata.get("lc_agent_name") or next((n for n in around if not is_stock(n)), None)
    return str(named) if named else None
