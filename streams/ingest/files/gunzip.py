"""Unpacking gzip as a stream, within the limits on its size."""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator

from fleetpulse.schemas.settings.inputs import InputSettings
from fleetpulse.streams.ingest.files.chunks import ChunkFile

GZIP_MAGIC = b"\x1f\x8b"

_WINDOW_BYTES = 64 * 1024
# From Python 3.12, gzip tops its read-ahead up to 128 KiB after each member.
_SURPLUS_BYTES = max(getattr(gzip, "READ_BUFFER_SIZE", 0) - 8 * 1024, 0)


class _Packed(ChunkFile):
    """Keeps gzip's read-ahead to 8 KiB, as on 3.11, so that unused input cannot fill a window."""

    def read(self, size: int = -1) -> bytes:
        return super().read(max(size - _SURPLUS_BYTES, min(size, len(GZIP_MAGIC))))


def gunzip(
    chunks: Iterable[bytes], settings: InputSettings, report: Callable[[str], None]
) -> Iterator[bytes]:
    """Ends early, with a reason to `report`, at damage or at a limit.

    Parsing is what takes the time, so output is held until its window of input proves no bomb.
    """
    packed = _Packed(chunks)
    held: list[bytes] = []
    passed_on = window_start = 0
    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as file:
            while part := file.read1(_WINDOW_BYTES):
                if excess := _excess(file.tell(), file.tell() - passed_on, settings):
                    report(f"its gzip data unpacks to over {excess}")
                    return
                held.append(part)
                if packed.position - window_start >= _WINDOW_BYTES:
                    yield from held
                    held, passed_on, window_start = [], file.tell(), packed.position
    except EOFError:
        report("its gzip data is cut short")
    except (gzip.BadGzipFile, zlib.error) as error:
        if str(error).startswith("CRC"):
            del held[-1:]  # Of a small file, that is all: its records may be wrong.
        report("its gzip data is damaged")
    yield from held


def _excess(total: int, in_window: int, settings: InputSettings) -> str | None:
    if in_window > settings.max_gzip_ratio * _WINDOW_BYTES:
        return f"{settings.max_gzip_ratio:,} times its size; the max_gzip_ratio setting allows more"
    if total > settings.max_gzip_mib << 20:
        return f"{settings.max_gzip_mib:,} MiB; the max_gzip_mib setting allows more"
    return None
