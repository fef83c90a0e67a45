"""CrewAI, through OpenInference. It sends a span for each attempt at a task."""

from fleetpulse.streams.ingest.otel.answers import last_input
from fleetpulse.streams.ingest.otel.raw import RawSpan
from fleetpulse.streams.ingest.otel.sdks.sdk import Meaning, Sdk
from fleetpulse.streams.ingest.outcomes import TURN_LIMIT

_AT_THE_LIMIT = "you MUST give your absolute best final answer"


def _refine(span: RawSpan, meaning: Meaning) -> None:
    attributes = span.attributes
    if meaning.role == "run":
        meaning.agent = meaning.agent or str(attributes.get("graph.node.id") or "")
        meaning.naming = "given" if meaning.agent else "service"  # Its span's name quotes the task.
        if task := attributes.get("task_id"):
            meaning.task = f"{task} {meaning.agent}"
    elif meaning.role == "model" and _AT_THE_LIMIT in last_input(attributes):
        meaning.answer = TURN_LIMIT


SDK = Sdk(
    scopes=("openinference.instrumentation.crewai",),
    attribute="agent_key",
    aliases={"tool.agent_role": "gen_ai.agent.name"},
    refine=_refine,
)
