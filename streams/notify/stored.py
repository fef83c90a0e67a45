"""One channel's state, as entries of the compacted topic `<prefix>.notifications`.

A key is `[channel, name]` in JSON. The name is `owner`, `position`, or the id of a condition's
opening transition. A value is one byte, the format version, and then JSON.

The channels' ids are salted with the prefix. A backup adds the key `"salt"`, to keep that.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, Struct, json

from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.tables import Entry
from fleetpulse.streams.notify.conditions import Condition
from fleetpulse.streams.notify.tracker import Tracker

_FORMAT = b"\x01"
_OWNER, _POSITION = "owner", "position"
_SALT_KEY = b'"salt"'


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


def salt_of(records: Iterable[Any], prefix: str) -> str:
    return next((_decoded(each, str) for each in records if each.key == _SALT_KEY), prefix)


def salt_entry(salt: str) -> Entry:
    return _SALT_KEY, _FORMAT + json.encode(salt)


def channel_states(records: Iterable[Any]) -> list[ChannelState]:
    """Of every channel that there has been."""
    states: dict[str, ChannelState] = {}
    for record in records:
        with suppress(DecodeError):  # It is no channel's.
            channel, _ = json.decode(record.key or b"", type=tuple[str, str])
            states.setdefault(channel, ChannelState(channel)).restore(record)
    return list(states.values())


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
