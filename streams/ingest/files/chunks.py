"""A stream of chunks, made fit for libraries that read from a file."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

_MAX_READ_BYTES = 16 * 1024


class ChunkFile(io.RawIOBase):
    """No read is long, so `position` stays near what a library has really used."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self.position = 0
        self._chunks = iter(chunks)
        self._chunk = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)[:_MAX_READ_BYTES]
        size = self._chunk.readinto(view)
        while size < len(view) and (chunk := next(self._chunks, None)) is not None:
            self._chunk = io.BytesIO(chunk)
            size += self._chunk.readinto(view[size:])
        self.position += size
        return size


def as_file(chunks: Iterable[bytes]) -> io.BufferedReader:
    return io.BufferedReader(ChunkFile(chunks), _MAX_READ_BYTES)


def peek(chunks: Iterable[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes of a stream, and the whole stream."""
    rest, start = iter(chunks), b""
    while len(start) < size and (chunk := next(rest, None)) is not None:
        start += chunk
    return start[:size], chain([start], rest)
