"""Unpacking gzip as a stream, within the limits on its size.

`gzip.GzipFile` reads ahead from Python 3.12, so it cannot tell how much input gave how much output.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from fleetpulse.schemas.settings.inputs import InputSettings
from fleetpulse.streams.ingest.files.chunks import as_file

GZIP_MAGIC = b"\x1f\x8b"

_GZIP_FORMAT = 16 + zlib.MAX_WBITS
_WINDOW_BYTES = 64 * 1024
_OUTPUT_BYTES = 256 * 1024


def gunzip(
    chunks: Iterable[bytes], settings: InputSettings, report: Callable[[str], None]
) -> Iterator[bytes]:
    """Ends early, with a reason to `report`, at damage or at a limit.

    Parsing is what takes the time, so each window of input is unpacked and checked first.
    """
    member, total = zlib.decompressobj(_GZIP_FORMAT), 0
    for packed in iter(partial(as_file(chunks).read, _WINDOW_BYTES), b""):
        parts: list[bytes] = []
        limit = total + settings.max_gzip_ratio * _WINDOW_BYTES
        try:
            while packed := packed.lstrip(b"\0") if member.eof else packed:
                if member.eof:
                    member = zlib.decompressobj(_GZIP_FORMAT)
                parts.append(member.decompress(packed, _OUTPUT_BYTES))
                packed = member.unused_data if member.eof else member.unconsumed_tail
                total += len(parts[-1])
                if total > limit:
                    report(_over(f"{settings.max_gzip_ratio:,} times its size", "max_gzip_ratio"))
                    return
        except zlib.error:
            yield from parts
            report("its gzip data is damaged")
            return
        if total > settings.max_gzip_mib << 20:
            report(_over(f"{settings.max_gzip_mib:,} MiB", "max_gzip_mib"))
            return
        yield from parts
    yield member.flush()
    if not member.eof:
        report("its gzip data is cut short")


def _over(limit: str, setting: str) -> str:
    return f"its gzip data unpacks to over {limit}; the {setting} setting allows more"
