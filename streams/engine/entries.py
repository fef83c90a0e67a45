"""The stored form of changelog entries: a format version, and chunks for a large value."""

from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter

from fleetpulse.streams.engine.interface import Entry
from fleetpulse.streams.errors import Failure

FORMAT_VERSION = 3
CHUNK_BYTES = 512 * 1024  # well under Kafka's default limit of 1 MiB a record

_VERSION_BYTE = bytes([FORMAT_VERSION])
_NEXT_VERSION = bytes([FORMAT_VERSION + 1])
_CHUNK_MARK = b"\0"
_first_byte = itemgetter(slice(1))


def versioned(payload: bytes) -> bytes:
    return _VERSION_BYTE + payload


def is_plain(key: bytes, value: bytes) -> bool:
    """It is whole, and in a known format."""
    return b"\1" <= value < _NEXT_VERSION and 0 not in key


def payload_of(value: bytes, topic: str) -> bytes:
    _check_version(value, topic)
    return value[1:]


def _check_version(value: bytes, topic: str) -> None:
    """Going on past a newer format could only damage it."""
    if not b"\1" <= value[:1] <= _VERSION_BYTE:
        raise Failure(
            f"{topic} holds state in format {value[0] if value else 0}, and this release reads "
            f"format {FORMAT_VERSION}: upgrade fleetpulse. Nothing was changed."
        )


class EntryCodec:
    """Splits and joins one partition's entries. A value's chunks share a transaction."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._chunks: dict[bytes, int] = {}
        """The number of chunks, for the rare key that has more than one."""

    def join(self, stored: dict[bytes, bytes]) -> dict[bytes, bytes]:
        """Make the values whole, in place. Each keeps its version byte."""
        for version in set(map(_first_byte, stored.values())):
            _check_version(version, self._topic)
        tails: defaultdict[bytes, dict[int, bytes]] = defaultdict(dict)
        for stored_key in [key for key in stored if _CHUNK_MARK[0] in key]:
            key, _, number = stored_key.partition(_CHUNK_MARK)
            tails[key][int(number)] = stored.pop(stored_key)[1:]
        for key, tail in tails.items():
            stored[key] += b"".join(tail[number] for number in sorted(tail))
            self._chunks[key] = 1 + len(tail)
        return stored

    def split(self, key: bytes, value: bytes | None) -> Iterator[Entry]:
        starts = range(0) if value is None else range(0, len(value) or 1, CHUNK_BYTES)
        before = self._chunks.pop(key, 1)
        if len(starts) > 1:
            self._chunks[key] = len(starts)
        for number in range(max(before, len(starts))):
            stored_key = b"%s%s%d" % (key, _CHUNK_MARK, number) if number else key
            if value is None or number >= len(starts):
                yield stored_key, None
            else:
                yield stored_key, versioned(value[starts[number] : starts[number] + CHUNK_BYTES])
