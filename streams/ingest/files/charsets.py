"""Text as people save it, turned into UTF-8."""

import codecs
from collections.abc import Iterable, Iterator

# UTF-32 first: its little-endian mark starts with UTF-16's.
_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_PROBE_BYTES = 64


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, by the byte-order mark or else by where the zero bytes fall."""
    for encoding in _WIDE:
        if head.startswith("\ufeff".encode(encoding)):
            return encoding
    if b"\0" in head[:_PROBE_BYTES]:
        for encoding in _WIDE:
            probe = head[:_PROBE_BYTES].decode(encoding, errors="replace")
            if 2 * sum("\t" <= char <= "~" for char in probe) > len(probe):
                return encoding
    return None


def transcode(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    for text in codecs.iterdecode(chunks, encoding, errors="replace"):
        yield text.encode()


def mend_utf8(data: bytes) -> bytes:
    """Read whichever bytes are not UTF-8 as Windows-1252, and leave the rest alone."""
    return data.decode(errors="fleetpulse.windows-1252").encode()


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


codecs.register_error("fleetpulse.windows-1252", _as_windows_1252)
