"""From bytes to a valid action. This is the hot path.

msgspec checks an ordinary action strictly, in C. Whatever it does not accept as it stands goes
to `action_from_mapping`, which coerces it or says what is wrong.
"""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import Any

import msgspec

from fleetpulse.schemas import framing
from fleetpulse.schemas.actions import DEFAULT_TENANT, KINDS, Action, Name
from fleetpulse.schemas.avro_reader import Reader
from fleetpulse.schemas.avro_resolution import reader_for, reader_for_any_version
from fleetpulse.schemas.canonical import FLAT, is_canonical
from fleetpulse.schemas.catalog import ACTION
from fleetpulse.schemas.coercion import as_name
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.rules import MAX_ACTION_BYTES, action_time, checked_time, too_large
from fleetpulse.schemas.times import format_time
from fleetpulse.schemas.validation import action_from_mapping

MAX_CACHED_SCHEMAS = 256
_JSON_OBJECT, _SPACE, _BACKSLASH = b"{ \\"


class ActionDecoder:
    """Reads Kafka values: Avro single-object encoding, Confluent framing or JSON.

    `lookup` gives the text of a writer's schema from its id in a registry. Without it, a
    Confluent-framed value must be written with a released version of the action schema.
    """

    def __init__(self, lookup: Callable[[int], str] | None = None) -> None:
        @lru_cache(maxsize=MAX_CACHED_SCHEMAS)
        def reader(schema_id: int) -> Reader:
            if lookup is None:
                return reader_for_any_version(ACTION)
            return reader_for(lookup(schema_id), ACTION)

        self._reader = reader
        self._our_header = framing.header(ACTION, "avro", None)

    def decode(self, value: bytes | None, arrival_ms: int) -> Action:
        """Raises Refused for any bad value. An error from `lookup` passes through."""
        if not value:
            raise Refused("undecodable", "the record has no value")
        if value[0] == _JSON_OBJECT:
            return decode_json_action(value, arrival_ms=arrival_ms)
        if len(value) > MAX_ACTION_BYTES:
            raise too_large(len(value))
        if value[: framing.SINGLE_OBJECT_HEADER_BYTES] == self._our_header:
            return _from_avro(ACTION.read(value, framing.SINGLE_OBJECT_HEADER_BYTES), arrival_ms)
        if value.startswith(framing.SINGLE_OBJECT):
            read = framing.check_fingerprint(value, ACTION).read
            return _from_avro(read(value, framing.SINGLE_OBJECT_HEADER_BYTES), arrival_ms)
        if value.startswith(framing.CONFLUENT):
            read = self._reader(framing.confluent_id(value))
            return _from_avro(read(value, framing.CONFLUENT_HEADER_BYTES), arrival_ms)
        return decode_json_action(value, arrival_ms=arrival_ms)

    def decode_all(self, values: Sequence[bytes], arrivals_ms: Sequence[int]) -> list[Action]:
        """The same as `decode` for each, in less time."""
        actions = _usual_actions(values, arrivals_ms, DEFAULT_TENANT)
        done = len(actions)
        return [*actions, *map(self.decode, values[done:], arrivals_ms[done:])]


def decode_json_action(
    data: bytes, *, arrival_ms: int | None = None, tenant: str = DEFAULT_TENANT
) -> Action:
    """Read one JSON object as `action_from_mapping` would, or raise Refused."""
    if len(data) > MAX_ACTION_BYTES:
        raise too_large(len(data))
    if usual := _usual_actions((data,), (arrival_ms,), tenant):
        return usual[0]
    return action_from_mapping(_parse_json(data), arrival_ms=arrival_ms, tenant=tenant)


def _usual_actions(
    values: Sequence[bytes], arrivals_ms: Sequence[int | None], tenant: str
) -> list[Action]:
    """Up to the first value that is not sound JSON, as it stands."""
    actions: list[Action] = []
    try:
        for data, arrival_ms in zip(values, arrivals_ms):  # noqa: B905 (a keyword is slow)
            if len(data) > MAX_ACTION_BYTES:
                break
            if data.isascii():
                plain = _SPACE not in data and _BACKSLASH not in data  # JSON escapes other blanks
            else:
                plain = False
                data.decode()  # msgspec does not check the fields that it skips
            draft = _decode_draft(data)
            record = draft.__class__ = _RECORD_OF_DRAFT[type(draft)]
            draft.time = action_time(draft.time, arrival_ms)
            if draft.tenant is None:
                draft.tenant = tenant if tenant == DEFAULT_TENANT else as_name("tenant", tenant)
            if not ((plain and record in FLAT and draft.id != "") or is_canonical(draft, plain)):
                break
            actions.append(draft)
    except (ValueError, RecursionError):
        pass
    return actions


def _parse_json(data: bytes) -> object:
    """Python's parser accepts NaN and lone surrogates, so a refusal can name their field."""
    try:
        return json.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        cause = f"byte {error.start + 1} is not UTF-8"
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")
        cause = f"{problem[0].lower()}{problem[1:]} at character {error.pos + 1}"
    except RecursionError:
        cause = "it is nested too deeply"
    except ValueError:
        cause = "a number is too long"
    raise Refused("undecodable", f"not valid JSON: {cause}")


def _from_avro(envelope: dict[str, Any], arrival_ms: int) -> Action:
    name, payload = envelope.pop("payload")
    record = _RECORD_OF_NAME[name]
    envelope.update(payload)
    time_ms = envelope["time"] = checked_time(envelope.get("time", arrival_ms), arrival_ms)
    try:
        action = msgspec.convert(envelope, record)
        if is_canonical(action):
            return action
    except msgspec.ValidationError:
        pass
    # As text, since the unit of an Avro time is known and must not be guessed from its size.
    envelope.update(kind=record.__struct_config__.tag, time=format_time(time_ms))
    return action_from_mapping(envelope, arrival_ms=arrival_ms)


def _draft_of(kind: str, record: type[Action]) -> type:
    """The record, with `time` and `tenant` as JSON may give them.

    It adds no field, so once those two are settled an instance can change its class to the
    record's, and nothing is copied.
    """
    loose: list[Any] = [("time", int | float | str | None, None), ("tenant", Name | None, None)]
    return msgspec.defstruct(record.__name__, loose, bases=(record,), tag=kind, kw_only=True)


_RECORD_OF_NAME = {record.__name__: record for record in KINDS.values()}
_RECORD_OF_DRAFT = {_draft_of(kind, record): record for kind, record in KINDS.items()}
_decode_draft: Callable[[bytes], Any] = msgspec.json.Decoder(reduce(or_, _RECORD_OF_DRAFT)).decode
