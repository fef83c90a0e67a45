"""Unpacking gzip as a stream, and knowing a bomb before any of it is parsed."""

import zlib
from collections.abc import Iterable, Iterator

from fleetpulse.schemas.settings.inputs import InputSettings

GZIP_MAGIC = b"\x1f\x8b"

_WINDOW = 31
_STRETCH_BYTES = 64 * 1024
_OUTPUT_BYTES = 256 * 1024


class BadGzip(Exception):
    """The stream cannot go on. What came before stands."""


def gunzip(chunks: Iterable[bytes], settings: InputSettings) -> Iterator[bytes]:
    """Each stretch is unpacked whole before it is passed on: parsing is what takes the time."""
    member = zlib.decompressobj(_WINDOW)
    total = 0
    for packed in _stretches(chunks):
        parts: list[bytes] = []
        limit = total + settings.max_gzip_ratio * _STRETCH_BYTES
        try:
            while packed := packed.lstrip(b"\0") if member.eof else packed:
                if member.eof:
                    member = zlib.decompressobj(_WINDOW)
                parts.append(member.decompress(packed, _OUTPUT_BYTES))
                packed = member.unused_data if member.eof else member.unconsumed_tail
                total += len(parts[-1])
                if total > limit:
                    raise BadGzip(
                        f"its gzip data unpacks to over {settings.max_gzip_ratio:,} times its "
                        "size; the max_gzip_ratio setting allows more"
                    )
        except zlib.error:
            yield from parts
            raise BadGzip("its gzip data is damaged") from None
        if total > settings.max_gzip_mib << 20:
            raise BadGzip(
                f"its gzip data unpacks to over {settings.max_gzip_mib:,} MiB; "
                "the max_gzip_mib setting allows more"
            )
        yield from parts
    yield member.flush()
    if not member.eof:
        raise BadGzip("its gzip data is cut short")


def _stretches(chunks: Iterable[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        for start in range(0, len(chunk), _STRETCH_BYTES):
            yield chunk[start : start + _STRETCH_BYTES]
