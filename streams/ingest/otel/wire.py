"""Just enough of protobuf's wire format to cut messages apart without parsing them."""

from collections.abc import Iterable, Iterator

_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_MAX_VARINT_BYTES = 10
_PREFIX_BYTES = 4


class Malformed(Exception):
    """The bytes are no protobuf, or end too soon."""


class Oversized(Exception):
    """A message declares a length over the limit."""


def fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The number and the bytes of each field. A number's bytes are empty."""
    position = 0
    while position < len(message):
        number, start, position = _field(message, position)
        if position > len(message):
            raise Malformed
        yield number, message[start:position]


def requests(chunks: Iterable[bytes], max_bytes: int) -> Iterator[bytes]:
    """The requests in a file, bare or each after its length, as the Collector writes them.

    A bare file is cut after each resource, which leaves requests that say the same.
    """
    rest, buffer = iter(chunks), bytearray()

    def fill(size: int) -> bool:
        while len(buffer) < size and (chunk := next(rest, None)) is not None:
            buffer.extend(chunk)
        return len(buffer) >= size

    prefixed = fill(1) and buffer[0] < 1 << 3  # No field has the number 0.
    while fill(2 * _MAX_VARINT_BYTES) or buffer:
        if prefixed:
            start, end = _PREFIX_BYTES, _PREFIX_BYTES + int.from_bytes(buffer[:_PREFIX_BYTES])
        else:
            start, end = 0, _field(buffer, 0)[2]
        if end - start > max_bytes:
            raise Oversized
        if not fill(end):
            raise Malformed
        yield bytes(buffer[start:end])
        del buffer[:end]


def _field(data: memoryview | bytearray, position: int) -> tuple[int, int, int]:
    """The number of the field at a position, and where its value starts and ends."""
    tag, start = _varint(data, position)
    number, kind = divmod(tag, 8)
    if not number:
        raise Malformed
    if kind == _DELIMITED:
        size, start = _varint(data, start)
        return number, start, start + size
    if kind != _VARINT and kind not in _FIXED_BYTES:
        raise Malformed
    end = _varint(data, start)[1] if kind == _VARINT else start + _FIXED_BYTES[kind]
    return number, end, end


def _varint(data: memoryview | bytearray, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + _MAX_VARINT_BYTES]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise Malformed
