"""The slow path: coerce loosely written data to an action, or say why it is refused."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec import inspect

from fleetpulse.schemas import coercion
from fleetpulse.schemas.actions import DEFAULT_TENANT, KINDS, Action, Prediction, Signals
from fleetpulse.schemas.coercion import Coercer, clean_name
from fleetpulse.schemas.refusal import Refused, quote
from fleetpulse.schemas.rules import RULES, action_time
from fleetpulse.schemas.typos import misspelt_fields, typo_hints
from fleetpulse.schemas.vocabulary import SIGNALS

__all__ = ["action_from_mapping", "clean_name", "typo_hints"]


def action_from_mapping(
    data: object, *, arrival_ms: int | None = None, tenant: str = DEFAULT_TENANT
) -> Action:
    """Read the flat JSON form of an action, or raise Refused.

    With `arrival_ms`, that is the default time and a time far past it is refused. Without, as in
    a file, `time` is required. `tenant` stands in when the data names none.
    """
    if not isinstance(data, Mapping):
        raise Refused("undecodable", f"an action must be a JSON object, not {quote(data)}")
    if _is_blank(data.get("kind")):
        raise _missing("kind", data)
    record = KINDS[coercion.as_word(KINDS, "kind", data["kind"])]

    values: dict[str, Any] = {}
    for name, coerce, required in _FIELDS[record]:
        value = data.get(name)
        if value is not None and (coerce is coercion.as_text or not _is_blank(value)):
            values[name] = coerce(name, value)
        elif required:
            raise _missing(name, data)
    if "tenant" not in values:
        values["tenant"] = coercion.as_name("tenant", tenant)

    time = None if _is_blank(data.get("time")) else data["time"]
    if time is None and arrival_ms is None:
        raise _missing("time", data)
    action = record(time=action_time(time, arrival_ms), **values)
    if rule := RULES.get(record):
        rule(action)
    return action


def _is_blank(value: object) -> bool:
    # Go and spreadsheets write "" for what is absent. Kept as an id, it would drop actions.
    return value is None or (isinstance(value, str) and not value.strip())


def _missing(name: str, data: Mapping[Any, Any]) -> Refused:
    written = misspelt_fields(data).get(name)
    hint = f"; is {quote(written)} a typo?" if written else ""
    return Refused("missing_field", f"{name} is missing{hint}")


def _coercer(record: type[Action], field: inspect.Field) -> Coercer:
    if field.name == "id":
        return coercion.as_identifier
    if record is Prediction and isinstance(field.type, inspect.FloatType):
        return coercion.or_boolean(coercion.coercer_for(field.type))
    if record is Signals and isinstance(field.type, inspect.DictType):
        as_strength = coercion.or_boolean(coercion.coercer_for(field.type.value_type))
        return partial(coercion.as_map, partial(coercion.as_word, SIGNALS), as_strength)
    return coercion.coercer_for(field.type)


_FIELDS = {
    record: [
        (field.name, _coercer(record, field), field.required)
        for field in coercion.declared_fields(record)
        if field.name != "time"
    ]
    for record in KINDS.values()
}
