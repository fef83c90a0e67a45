"""One open file, unpacked and streamed, with the means to report its problems."""

import io
import json
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from charset_normalizer import from_bytes

from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings.inputs import InputSettings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.ingest.files.chunks import as_file, peek
from fleetpulse.streams.ingest.files.tally import MAX_LISTED, Problem, Tally
from fleetpulse.streams.ingest.files.unpacking import codec_of, unpack

CHUNK_BYTES = 256 * 1024
HEAD_BYTES = 128 * 1024
MAX_RECORD_BYTES = 16 * 1024 * 1024
NOT_UTF8 = "this is not UTF-8, so it was read as Windows-1252"
BLANKS = b" \t\r\n\0\x1a"

_CHARSETS = ["utf_8", "cp1252", "latin_1"]
_TEXT_CHARS = 64 * 1024
_DEFAULTS = InputSettings()


def oversized() -> Refused:
    return Refused("too_large", f"it is over {MAX_RECORD_BYTES >> 20} MiB long")


def transcoded(data: bytes) -> bytes | None:
    """Windows-1252 or Latin-1 bytes as UTF-8. None if they are UTF-8 already."""
    if data.isascii():
        return None
    # With no text to judge, the library takes the first charset that fits. Otherwise it ranks
    # them as prose, and takes some valid UTF-8 for Windows-1252.
    match = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_CHARSETS, preemptive_behaviour=False
    ).best()
    return match.output() if match and match.encoding != "utf_8" else None


class Content:
    """Look at `head` or `sample` freely; then consume `chunks`, `text` or `lines`, once."""

    def __init__(
        self,
        name: str,
        chunks: Iterable[bytes],
        tally: Tally,
        settings: InputSettings = _DEFAULTS,
        path: Path | None = None,
    ) -> None:
        self.name, self.path = name, path
        self.tally = tally
        self.unfinished_line: int | None = None
        """The last line's number, once it is reached, if it has no line end."""
        self.unreadable = False
        """Whether the file was reported as unreadable."""
        self._warned: set[str] = set()
        self._all_utf8 = True

        head, chunks = peek(chunks, HEAD_BYTES)
        if codec := codec_of(head):
            unpacked = unpack(codec, chunks, settings, partial(self.mark_unreadable, None))
            head, chunks = peek(unpacked, HEAD_BYTES)
        self.head = head
        """The first bytes, for recognising a binary format."""
        self.chunks = chunks
        """All the bytes."""

        # A log that was truncated under its writer starts with zeros, which are no UTF-32.
        encoding = json.detect_encoding(head if any(head[:4]) else b"")
        self._text = _text(chunks, encoding)
        self.sample = b"".join(_text([head], encoding)).removeprefix(BOM_UTF8)
        """The start of `text`, for recognising a text format. It may end in mid-line."""

    @property
    def modified_ms(self) -> int:
        """For records that have no time. A stream's is now."""
        return self.path.stat().st_mtime_ns // 10**6 if self.path else now_ms()

    def text(self) -> Iterator[bytes]:
        """Chunks whose lines end in LF. Pass each record that is cut from them to `to_utf8`."""
        for chunk in self._text:
            # Detection takes longer than parsing a record, so it is tried on whole chunks first.
            self._all_utf8 &= not transcoded(chunk)
            yield chunk

    def lines(self, trim: bytes = BLANKS) -> Iterator[tuple[int, bytes]]:
        """Each line that is not empty once trimmed, with its number. An overlong one is refused."""
        file = as_file(self.text())
        for number, line in enumerate(iter(partial(file.readline, CHUNK_BYTES), b""), start=1):
            if not line.endswith(b"\n"):
                line, ended = _finish_line(line, file)
                self.unfinished_line = None if ended else number
                if not line:
                    self.refuse_unread(number, oversized())
            if line := line.removeprefix(BOM_UTF8).strip(trim):
                yield number, self.to_utf8(number, line)

    def to_utf8(self, line: int, record: bytes) -> bytes:
        """Decided record by record: files are joined, and the first accent may come late."""
        if self._all_utf8 or not (text := transcoded(record)):
            return record
        self.warn(line, NOT_UTF8)
        return text

    def skip_long_first_line(self) -> bool:
        """Sample what follows a first line that fills the sample. False if there is no such."""
        if len(self.head) < HEAD_BYTES or b"\n" in self.sample:
            return False
        for chunk in self._text:
            if (end := chunk.find(b"\n")) >= 0:
                self.sample, self._text = peek(chain([chunk[end:]], self._text), HEAD_BYTES)
                return True
        return False

    def refuse(self, line: int, refusal: Refused) -> None:
        self.tally.refuse(refusal.code, Problem(self.name, line, refusal.reason))

    def refuse_unread(self, line: int, refusal: Refused) -> None:
        """Refuse a record that has not been counted as read."""
        self.tally.read += 1
        self.refuse(line, refusal)

    def mark_unreadable(self, line: int | None, reason: str) -> None:
        """Report that the file cannot be read, or not to its end."""
        self.unreadable = True
        self.tally.unreadable.append(Problem(self.name, line, reason))

    def warn(self, line: int, reason: str) -> None:
        """Each reason is given once a file, since it tends to hold for every line."""
        if reason not in self._warned and len(self._warned) < MAX_LISTED:
            self._warned.add(reason)
            self.tally.warn(Problem(self.name, line, reason))


def _text(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """UTF-16 and UTF-32 become UTF-8. Other bytes pass through Latin-1, which leaves them alone."""
    source, target = ("latin_1", "latin_1") if "utf-8" in encoding else (encoding, "utf_8")
    file = io.TextIOWrapper(as_file(chunks), source, errors="replace")
    while text := file.read(_TEXT_CHARS) + file.readline(_TEXT_CHARS):
        yield text.encode(target)


def _finish_line(part: bytes, file: io.BufferedReader) -> tuple[bytes, bool]:
    """The whole line, or nothing if it is too long, and whether it has a line end."""
    parts, size = [part], len(part)
    while not part.endswith(b"\n") and (part := file.readline(CHUNK_BYTES)):
        parts.append(part)
        size += len(part.removesuffix(b"\n"))
        if size > MAX_RECORD_BYTES:
            parts.clear()
    return b"".join(parts), bool(part)
