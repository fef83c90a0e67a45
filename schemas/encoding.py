"""From records to JSON and Avro, and back for the two records that fleetpulse writes."""

from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict

from fleetpulse.schemas import framing
from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.catalog import ACTION, DEAD_LETTER, TRANSITION, CatalogEntry
from fleetpulse.schemas.events import DeadLetter, Transition
from fleetpulse.schemas.framing import Format
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.times import MAX_TIME_MS, format_time, parse_time

_Event = TypeVar("_Event", Transition, DeadLetter)


def action_to_json(action: Action) -> dict[str, Any]:
    """The flat JSON form. Fields at their default are left out, except `tenant`."""
    fields: dict[str, Any] = msgspec.to_builtins(action)
    # Left out, the tenant would be replaced by a reader's own default.
    fields.update(time=format_time(action.time), tenant=action.tenant)
    return fields


def transition_to_json(transition: Transition) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(transition)
    fields["time"] = format_time(transition.time)
    if transition.emitted is None:
        del fields["emitted"]
    else:
        fields["emitted"] = format_time(transition.emitted)
    return fields


def dead_letter_to_json(letter: DeadLetter) -> dict[str, Any]:
    """`key` and `value` are in base64, since they may be any bytes."""
    fields: dict[str, Any] = msgspec.to_builtins(letter)
    fields["time"] = format_time(_writable(letter.time))
    return fields


def encode_action(action: Action, format: Format = "avro", schema_id: int | None = None) -> bytes:
    """The action must be valid: this checks nothing."""
    if format == "json":
        return msgspec.json.encode(action_to_json(action))
    fields = asdict(action)
    envelope = {**fields, "payload": (type(action).__name__, fields)}
    return framing.header(ACTION, format, schema_id) + ACTION.write(envelope)


def encode_transition(
    transition: Transition, format: Format = "avro", schema_id: int | None = None
) -> bytes:
    if format == "json":
        return msgspec.json.encode(transition_to_json(transition))
    fields = asdict(transition)
    fields["from"] = transition.from_
    fields["details"] = msgspec.json.encode(transition.details).decode()
    return framing.header(TRANSITION, format, schema_id) + TRANSITION.write(fields)


def encode_dead_letter(
    letter: DeadLetter, format: Format = "avro", schema_id: int | None = None
) -> bytes:
    if format == "json":
        return msgspec.json.encode(dead_letter_to_json(letter))
    fields = {**asdict(letter), "time": _writable(letter.time)}
    return framing.header(DEAD_LETTER, format, schema_id) + DEAD_LETTER.write(fields)


def decode_transition(value: bytes) -> Transition:
    """Read any of the three encodings, or raise Refused."""
    return _decode(value, TRANSITION, Transition)


def decode_dead_letter(value: bytes) -> DeadLetter:
    """Read any of the three encodings, or raise Refused."""
    return _decode(value, DEAD_LETTER, DeadLetter)


def _writable(time_ms: int) -> int:
    """Clamp a dead letter's time: it is the sender's Kafka timestamp, which may be invalid."""
    return min(max(time_ms, 0), MAX_TIME_MS)


def _decode(value: bytes, schema: CatalogEntry, record: type[_Event]) -> _Event:
    try:
        if value.startswith(framing.SINGLE_OBJECT):
            framing.check_fingerprint(value, schema)
            fields = _from_avro(schema.read(value, framing.SINGLE_OBJECT_HEADER_BYTES))
        elif value.startswith(framing.CONFLUENT):
            fields = _from_avro(schema.read(value, framing.CONFLUENT_HEADER_BYTES))
        else:
            fields = msgspec.json.decode(value, type=dict[str, Any])
        for name in ("time", "emitted"):
            if isinstance(fields.get(name), str):
                fields[name] = parse_time(fields[name])
            elif isinstance(time := fields.get(name), int) and time != _writable(time):
                raise ValueError(f"{name} is outside the years 1970 to 9999")
        # Avro's nulls were left out, and a dead letter has no defaults for these two.
        return msgspec.convert({"key": None, "value": None, **fields}, record)
    except Refused:
        raise
    except (ValueError, RecursionError) as error:
        raise Refused("undecodable", f"not a {schema.name.replace('_', ' ')}: {error}") from None


def _from_avro(fields: dict[str, Any]) -> dict[str, Any]:
    if "details" in fields:
        fields["details"] = msgspec.json.decode(fields["details"])
    return fields
