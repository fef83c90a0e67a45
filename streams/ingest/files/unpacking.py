"""Unpacking gzip and zstd as a stream, within the limits on its size.

`gzip.GzipFile` reads ahead from Python 3.12, so it cannot tell how much input gave how much output.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import zstandard

from fleetpulse.schemas.settings.inputs import InputSettings
from fleetpulse.streams.ingest.files.chunks import as_file

_WINDOW_BYTES = 64 * 1024
_OUTPUT_BYTES = 256 * 1024


class _ZstdFrame:
    """Like zlib's `decompressobj`. zstandard has no limit on output, so it is fed in sips."""

    _SIP_BYTES = 256  # which unpack to 8 MiB at most

    def __init__(self) -> None:
        self._frame = zstandard.ZstdDecompressor(max_window_size=2**25).decompressobj()
        self.eof, self.unused_data, self.unconsumed_tail = False, b"", memoryview(b"")

    def decompress(self, packed: bytes | memoryview, _: int) -> bytes:
        view = memoryview(packed)
        data, self.unconsumed_tail = (
            self._frame.decompress(view[: self._SIP_BYTES]),
            view[self._SIP_BYTES :],
        )
        if self._frame.eof:
            self.eof, self.unused_data = True, self._frame.unused_data + self.unconsumed_tail
        return data

    def flush(self) -> bytes:
        return b""


_MAGIC = {"gzip": b"\x1f\x8b", "zstd": zstandard.FRAME_HEADER}
_MEMBERS: dict[str, Callable[[], Any]] = {
    "gzip": partial(zlib.decompressobj, 16 + zlib.MAX_WBITS),
    "zstd": _ZstdFrame,
}


def codec_of(head: bytes) -> str | None:
    return next((codec for codec, magic in _MAGIC.items() if head.startswith(magic)), None)


def unpack(
    codec: str, chunks: Iterable[bytes], settings: InputSettings, report: Callable[[str], None]
) -> Iterator[bytes]:
    """Ends early, with a reason to `report`, at damage or at a limit.

    Parsing is what takes the time, so each window of input is unpacked and checked first.
    """

    def over(limit: str, setting: str) -> None:
        report(f"its {codec} data unpacks to over {limit}; the {setting} setting allows more")

    member, total = _MEMBERS[codec](), 0
    for packed in iter(partial(as_file(chunks).read, _WINDOW_BYTES), b""):
        parts: list[bytes] = []
        limit = total + settings.max_gzip_ratio * _WINDOW_BYTES
        try:
            while packed := packed.lstrip(b"\0") if member.eof else packed:
                if member.eof:
                    member = _MEMBERS[codec]()
                parts.append(member.decompress(packed, _OUTPUT_BYTES))
                packed = member.unused_data if member.eof else member.unconsumed_tail
                total += len(parts[-1])
                if total > limit:
                    return over(f"{settings.max_gzip_ratio:,} times its size", "max_gzip_ratio")
        except (zlib.error, zstandard.ZstdError):
            yield from parts
            return report(f"its {codec} data is damaged")
        if total > settings.max_gzip_mib << 20:
            return over(f"{settings.max_gzip_mib:,} MiB", "max_gzip_mib")
        yield from parts
    yield member.flush()
    if not member.eof:
        report(f"its {codec} data is cut short")
    return None


def unzstd(packed: bytes, most: int) -> bytes:
    """One message. It stops once it has `most` bytes. Raises EOFError if it is damaged."""
    frame, data, rest = _ZstdFrame(), bytearray(), memoryview(packed)
    try:
        while rest and len(data) < most:
            frame = _ZstdFrame() if frame.eof else frame
            sip = rest[:_WINDOW_BYTES]
            data += frame.decompress(sip, most)
            left = frame.unused_data if frame.eof else frame.unconsumed_tail
            rest = rest[len(sip) - len(left) :]
    except zstandard.ZstdError:
        raise EOFError from None
    if len(data) < most and not frame.eof:
        raise EOFError
    return bytes(data)
