"""One open file as a reader sees it: unpacked, streamed, and able to report its own problems."""

import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import chain

from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.readers.charsets import mend_utf8, transcode, wide_encoding
from fleetpulse.streams.readers.tally import MAX_LISTED, Problem, Tally

CHUNK_BYTES = 256 * 1024
HEAD_BYTES = 128 * 1024
MAX_RECORD_BYTES = 16 * 1024 * 1024

_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW = 31


class Content:
    """Look at `head` or `sample` freely; then consume `chunks`, `text` or `lines`, once."""

    def __init__(self, name: str, chunks: Iterable[bytes], tally: Tally) -> None:
        self.name = name
        self.tally = tally
        self.unfinished_line: int | None = None
        """The last line's number, once it is reached, if it has no line end."""
        self._warned: set[str] = set()

        head, chunks = _peek(chunks)
        if head.startswith(_GZIP_MAGIC):
            head, chunks = _peek(self._gunzip(chunks))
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

    def mend(self, line: int, record: bytes) -> bytes:
        """The record as valid UTF-8."""
        if record.isascii() or (mended := mend_utf8(record)) == record:
            return record
        self.warn(line, "this is not UTF-8, so it was read as Windows-1252")
        return mended

    def skip_endless_first_line(self) -> bool:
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

    def _gunzip(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Unpack a chunk at a time, keeping whatever comes before any damage."""
        member = zlib.decompressobj(_GZIP_WINDOW)
        try:
            for packed in chunks:
                while packed := packed.lstrip(b"\0") if member.eof else packed:
                    if member.eof:
                        member = zlib.decompressobj(_GZIP_WINDOW)
                    yield member.decompress(packed, CHUNK_BYTES)
                    packed = member.unused_data if member.eof else member.unconsumed_tail
            yield member.flush()
            damage = None if member.eof else "its gzip data is cut short"
        except zlib.error:
            damage = "its gzip data is damaged"
        if damage:
            self.tally.unreadable.append(Problem(self.name, None, damage))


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
