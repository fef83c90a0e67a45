"""How far one file has been read, and reading on from there."""

import json
from collections.abc import Iterator
from hashlib import blake2b
from typing import BinaryIO

from msgspec import Struct, field

from fleetpulse.streams.ingest.files.content import CHUNK_BYTES, MAX_RECORD_BYTES
from fleetpulse.streams.ingest.follow.watch import FileStat
from fleetpulse.streams.ingest.transcripts.state import Threads

_CHECKED_BYTES = 4096


class Position(Struct, array_like=True):
    format_name: str | None = None
    offset: int = 0
    """Always between two records, so no part of a line has to be kept."""
    line: int = 0
    """The number of the last line that was taken."""
    checksum: bytes = b""
    """A hash of the first and the last bytes before `offset`."""
    running_hash: bytes = b""
    """A hash of all the actions so far."""
    stat: FileStat | None = None
    """As of when the file was last read to its end."""
    threads: Threads = field(default_factory=dict)
    """Of a transcript."""

    def matches(self, file: BinaryIO) -> bool:
        """Whether it is still the same file. A replacement can have the same size and inode."""
        return self.offset > 0 and self.checksum == _checksum(file, self.offset)

    def update_checksum(self, file: BinaryIO) -> None:
        self.checksum = _checksum(file, self.offset)

    def advance(self, file: BinaryIO) -> Iterator[bytes | None]:
        """Move past each whole line and yield it, or None for one that is too long."""
        file.seek(max(0, self.offset - 1))
        mid_line = self.offset > 0 and file.read(1) != b"\n"
        while line := file.readline(MAX_RECORD_BYTES + 1):
            ended = line.endswith(b"\n")
            oversized = not ended and len(line) > MAX_RECORD_BYTES
            if not (ended or (_skip_line(file) if oversized else _is_whole(line))):
                return
            self.offset = file.tell()
            self.line += not mid_line
            mid_line = not (ended or oversized)
            yield None if oversized else line


def _checksum(file: BinaryIO, offset: int) -> bytes:
    size = min(offset, _CHECKED_BYTES)
    digest = blake2b(digest_size=12)
    for start in (0, offset - size):
        file.seek(start)
        digest.update(file.read(size))
    return digest.digest()


def _skip_line(file: BinaryIO) -> bool:
    """False if the line has no end yet."""
    while part := file.readline(CHUNK_BYTES):
        if part.endswith(b"\n"):
            return True
    return False


def _is_whole(line: bytes) -> bool:
    """Some writers never end their last line. A complete JSON object cannot be half written."""
    try:
        return line.rstrip().endswith(b"}") and isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False
