"""One open file as a reader sees it: unpacked, streamed, and able to report its own problems."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import chain

from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings.inputs import InputSettings
from fleetpulse.streams.ingest.files.charsets import mend_utf8, transcode, wide_encoding
from fleetpulse.streams.ingest.files.gunzip import GZIP_MAGIC, BadGzip, gunzip
from fleetpulse.streams.ingest.files.tally import MAX_LISTED, Problem, Tally

CHUNK_BYTES = 256 * 1024
HEAD_BYTES = 128 * 1024
MAX_RECORD_BYTES = 16 * 1024 * 1024

_DEFAULTS = InputSettings()


class Content:
    """Look at `head` or `sample` freely; then consume `chunks`, `text` or `lines`, once."""

    def __init__(
        self, name: str, chunks: Iterable[bytes], tally: Tally, settings: InputSettings = _DEFAULTS
    ) -> None:
        self.name = name
        self.tally = tally
        self.unfinished_line: int | None = None
        """The last line's number, once it is reached, if it has no line end."""
        self.unreadable = False
        """Whether the file was reported as unreadable."""
        self._warned: set[str] = set()

        head, chunks = _peek(chunks)
        if head.startswith(GZIP_MAGIC):
            head, chunks = _peek(self._gunzip(chunks, settings))
        self.head = head
        """The first bytes, for recognising a binary format."""
        self.chunks = chunks
        """All the bytes."""

        encoding = wide_encoding(head)
        self._text = _unix_line_ends(transcode(chunks, encoding) if encoding else chunks)
        start = head.decode(encoding, errors="replace").encode() if encoding else head
        self.sample = b"".join(_unix_line_ends([start])).removeprefix(BOM_UTF8)
        """The start of `text`, for recognising a text format. It may end in mid-line."""

    def text(self) -> Iterator[bytes]:
        """Chunks of UTF-8 whose lines end in LF. Pass each record cut from them to `mend`."""
        return self._text

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """Each line that is not blank, with its number. One that is too long is refused here."""
        for number, line in enumerate(self._split_lines(), start=1):
            if line is None:
                self.refuse_oversized(number)
            elif line := line.removeprefix(BOM_UTF8).strip(b" \t\0\x1a"):
                yield number, self.mend(number, line)

    def exact_lines(self) -> Iterator[tuple[int, bytes]]:
        """As `lines`, but with blank lines and outer tabs, which mean something in CSV."""
        for number, line in enumerate(self._split_lines(), start=1):
            if line is None:
                self.refuse_oversized(number)
            else:
                yield number, self.mend(number, line.removeprefix(BOM_UTF8).strip(b"\0\x1a"))

    def mend(self, line: int, record: bytes) -> bytes:
        """The record as valid UTF-8."""
        if record.isascii() or (mended := mend_utf8(record)) == record:
            return record
        self.warn(line, "this is not UTF-8, so it was read as Windows-1252")
        return mended

    def skip_long_first_line(self) -> bool:
        """Sample what follows a first line that fills the sample. False if there is no such."""
        if len(self.head) < HEAD_BYTES or b"\n" in self.sample:
            return False
        for chunk in self._text:
            if (end := chunk.find(b"\n")) >= 0:
                self.sample, self._text = _peek(chain([chunk[end:]], self._text))
                return True
        return False

    def refuse(self, line: int, refusal: Refused) -> None:
        self.tally.refuse(refusal.code, Problem(self.name, line, refusal.reason))

    def refuse_oversized(self, line: int) -> None:
        """Count a record that no reader got to see."""
        self.tally.read += 1
        self.refuse(line, Refused("too_large", f"it is over {MAX_RECORD_BYTES >> 20} MiB long"))

    def mark_unreadable(self, line: int | None, reason: str) -> None:
        """Report that the file cannot be read, or not to its end."""
        self.unreadable = True
        self.tally.unreadable.append(Problem(self.name, line, reason))

    def warn(self, line: int, reason: str) -> None:
        """Warn once a file: a habit of its writer would otherwise fill the screen."""
        if reason not in self._warned and len(self._warned) < MAX_LISTED:
            self._warned.add(reason)
            self.tally.warn(Problem(self.name, line, reason))

    def _split_lines(self) -> Iterator[bytes | None]:
        """Every line, and None for one that outgrew the limit and was let go."""
        parts: list[bytes] = []
        size = count = 0
        for chunk in self._text:
            first, *others = chunk.split(b"\n")
            size += len(first)
            parts.append(first)
            if size > MAX_RECORD_BYTES:
                parts.clear()
            if others:
                yield b"".join(parts) if parts else None
                yield from others[:-1]
                parts, size, count = [others[-1]], len(others[-1]), count + len(others)
        if size:
            self.unfinished_line = count + 1
            yield b"".join(parts) if parts else None

    def _gunzip(self, chunks: Iterable[bytes], settings: InputSettings) -> Iterator[bytes]:
        try:
            yield from gunzip(chunks, settings)
        except BadGzip as damage:
            self.mark_unreadable(None, str(damage))


def _peek(chunks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes of a stream, and the whole stream."""
    rest = iter(chunks)
    start = b""
    while len(start) < HEAD_BYTES and (chunk := next(rest, None)) is not None:
        start += chunk
    return start[:HEAD_BYTES], chain([start], rest)


def _unix_line_ends(chunks: Iterable[bytes]) -> Iterator[bytes]:
    after_cr = False
    for chunk in filter(None, chunks):
        text = chunk.removeprefix(b"\n") if after_cr else chunk
        after_cr = chunk.endswith(b"\r")
        yield text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
