"""A stream of chunks, made fit for libraries that read from a file."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

_BUFFER_BYTES = 64 * 1024


class _ChunkFile(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._chunk = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if size := self._chunk.readinto(buffer):
            return size
        self._chunk = io.BytesIO(next(self._chunks, b""))
        return self._chunk.readinto(buffer)


def as_file(chunks: Iterable[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_ChunkFile(chunks), _BUFFER_BYTES)


def peek(chunks: Iterable[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes of a stream, and the whole stream."""
    rest, start = iter(chunks), b""
    while len(start) < size and (chunk := next(rest, None)) is not None:
        start += chunk
    return start[:size], chain([start], rest)
