"""One channel's state, as entries of the compacted topic `<prefix>.notifications`.

A key is `[channel, name]` in JSON. The name is `owner`, `position`, or the id of a condition's
opening transition. A value is one byte, the format version, and then JSON.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import DecodeError, Struct, json

from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.tables import Entry
from fleetpulse.streams.notify.conditions import Condition
from fleetpulse.streams.notify.tracker import Tracker

_FORMAT = b"\x01"
_OWNER, _POSITION = "owner", "position"


class Position(Struct):
    started: int
    offsets: dict[str, dict[int, int]]
    """The next to read, by topic and partition."""


class ChannelState:
    def __init__(self, channel: str) -> None:
        self.owner: str | None = None
        """The process that last claimed the channel."""
        self.position: Position | None = None
        self.conditions: dict[str, Condition] = {}
        self._channel = channel

    def restore(self, record: Any) -> None:
        match self._name(record):
            case None:
                pass
            case "owner":
                self.owner = _decoded(record, str)
            case "position":
                self.position = _decoded(record, Position)
            case id if record.value is None:
                self.conditions.pop(id, None)
            case id:
                self.conditions[id] = _decoded(record, Condition)

    def note_owner(self, record: Any) -> None:
        if record.key == self._key(_OWNER):
            self.restore(record)

    def claim(self, owner: str) -> Entry:
        return self._entry(_OWNER, owner)

    def entries(self, tracker: Tracker, position: Position) -> Iterator[Entry]:
        """The position comes last. Cut short, these leave a state that a replay completes."""
        for id in tracker.changed:
            yield self._entry(id, tracker.conditions.get(id))
        yield self._entry(_POSITION, position)

    def _entry(self, name: str, value: object) -> Entry:
        return self._key(name), None if value is None else _FORMAT + json.encode(value)

    def _key(self, name: str) -> bytes:
        return json.encode([self._channel, name])

    def _name(self, record: Any) -> str | None:
        """None if it is another channel's."""
        if not (record.key or b"").startswith(self._key("")[:-2]):
            return None
        return json.decode(record.key, type=tuple[str, str])[1]


def for_another_prefix(key: bytes, value: bytes) -> bytes | None:
    """A channel keeps its conditions there, and reads the transitions from their start."""
    if key.endswith(b',"%s"]' % _POSITION.encode()) and value[:1] == _FORMAT:
        return _FORMAT + json.encode(Position(json.decode(value[1:], type=Position).started, {}))
    return None if key.endswith(b',"%s"]' % _OWNER.encode()) else value


def _decoded(record: Any, kind: Any) -> Any:
    if record.value is None:
        return None
    place = f"{record.topic}[{record.partition}] at offset {record.offset}"
    if record.value[:1] != _FORMAT:
        raise Failure(f"The record in {place} is from a newer fleetpulse: upgrade this one.")
    try:
        return json.decode(record.value[1:], type=kind)
    except DecodeError as error:
        raise Failure(f"The record in {place} is damaged ({error}).") from None
