"""What a span is, and whose, by the GenAI and OpenInference conventions and by its SDK's own."""

import re
from collections.abc import Iterable, Mapping

from fleetpulse.schemas import span_attributes as ours
from fleetpulse.schemas.coercion import clean_name
from fleetpulse.streams.ingest.otel import calls
from fleetpulse.streams.ingest.otel.raw import RawSpan
from fleetpulse.streams.ingest.otel.sdks import sdk_of
from fleetpulse.streams.ingest.otel.sdks.sdk import Meaning, Sdk
from fleetpulse.streams.ingest.otel.span import Role

OPERATION, _KIND = "gen_ai.operation.name", "openinference.span.kind"
TOOL_NAMES = ("gen_ai.tool.name", "tool.name")
MODEL_NAMES = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "model_name")

_ROLES: dict[object, Role] = {
    **dict.fromkeys(("invoke_agent", "AGENT"), "run"),
    **dict.fromkeys(("chat", "text_completion", "generate_content", "LLM"), "model"),
    **dict.fromkeys(("execute_tool", "TOOL"), "tool"),
    **dict.fromkeys(("embeddings", "retrieval", "EMBEDDING", "RETRIEVER", "RERANKER"), "step"),
}
_AGENT_NAMES = ("agent.name", "gen_ai.agent.name")
_DETAILS = "gen_ai.client.inference.operation.details"
# Anything longer or freer may be a prompt.
_NAME_IN_SPAN = re.compile(r"(?:invoke_agent )?([\w@.:/-]{1,64}(?: [\w.-]{1,32}){0,2}?)(?:\.run)?")


def meaning_of(span: RawSpan) -> tuple[RawSpan, Meaning]:
    """With the span itself, its attributes under the conventions' names."""
    sdk = sdk_of(span)
    span = _conventional(span, sdk)
    attributes, role = span.attributes, _role(span, sdk)
    agent, tool = first(_AGENT_NAMES, attributes), first(TOOL_NAMES, attributes)
    meaning = Meaning(role, agent, tool, calls.ending(span, role == "run"))
    meaning.has_run = sdk.steps_have_runs and role != "run"
    if sdk.refine:
        sdk.refine(span, meaning)
    if meaning.role == "run" and not meaning.agent and meaning.naming == "given":
        meaning.agent, meaning.naming = _name_in_span(span), "span"
    return span, meaning


def first(names: Iterable[str], *places: Mapping[str, object]) -> str | None:
    for name in names:
        for place in places:
            if isinstance(value := place.get(name), str | int) and (text := clean_name(str(value))):
                return text
    return None


def _conventional(span: RawSpan, sdk: Sdk) -> RawSpan:
    own = span.attributes
    added = {name: own[alias] for alias, name in sdk.aliases.items() if alias in own}
    for event in span.events:
        if event.name == _DETAILS:
            added.update(event.attributes)
    return span._replace(attributes={**added, **own}) if added else span


def _role(span: RawSpan, sdk: Sdk) -> Role:
    if span.name == ours.START_SPAN:
        return "start"
    attributes = span.attributes
    said = _ROLES.get(attributes.get(OPERATION)), _ROLES.get(str(attributes.get(_KIND)).upper())
    step = next((role for role in said if role not in (None, "run")), None)
    return sdk.roles.get(span.name) or step or said[0] or said[1] or "other"


def _name_in_span(span: RawSpan) -> str | None:
    """Some SDKs put the model's name where the agent's would be."""
    found = _NAME_IN_SPAN.fullmatch(span.name)
    taken = ("invoke_agent", *map(span.attributes.get, MODEL_NAMES))
    return found[1] if found and found[1] not in taken and not found[1].startswith("ai.") else None
