"""The file: a line with its format, and then one Zstandard frame with a checksum.

The frame holds MessagePack values, each after its length in four bytes: a `Header`, any number
of `Batch`es, and an `End`.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, islice
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import BinaryIO, Literal

from msgspec import MsgspecError, Struct, msgpack
from zstandard import ZstdCompressor, ZstdDecompressor, ZstdError

from fleetpulse.streams.engine.entries import FORMAT_VERSION
from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.kafka.identity import TopicId

VERSION = 1

Topic = Literal[
    "agent_changelog",
    "tenant_changelog",
    "trace_changelog",
    "actions",
    "tenant_feed",
    "span_feed",
    "mutes",
    "notifications",
]
"""As `Topics` names them."""

_MAGIC = b"fleetpulse backup "
_FIRST_LINE = re.compile(re.escape(_MAGIC) + rb"([1-9]\d{0,5})\n")
_BATCH_RECORDS = 100
_MAX_VALUE_BYTES = 2**30
_READ_BYTES = 2**12  # Zstandard can make 32,000 times as much of these.


class Record(Struct, array_like=True, gc=False):
    key: bytes
    value: bytes | None
    headers: list[tuple[str, bytes | None]] = []


class Relayed(Struct):
    """How far the Collector's topic has been passed on to the span feed."""

    topic: TopicId
    offsets: dict[int, int]


class Header(Struct, tag=True):
    prefix: str
    partitions: int
    time: int
    """It holds every action that was in Kafka by then."""
    watermark: int
    state_format: int = FORMAT_VERSION
    relayed: list[Relayed] = []


class Batch(Struct, tag=True):
    topic: Topic
    records: list[Record]


class End(Struct, tag=True):
    records: int


_decode = msgpack.Decoder(Header | Batch | End).decode


def check_writable(path: Path) -> None:
    """A slip of the hand must not cost another file."""
    if str(path) == "-":
        raise UsageFailure("A backup is written whole or not at all, so it needs a file's name.")
    if path.exists() and not (path.is_file() and (not path.stat().st_size or _is_backup(path))):
        raise Failure(f"{path} exists and is no backup, so it is left alone: choose another name.")
    if not path.absolute().parent.is_dir():
        raise Failure(f"There is no folder {path.parent} to write the backup in.")
    try:
        TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise Failure(f"Cannot write {path}: {error.strerror}.") from None


def write(path: Path, header: Header, records: Iterable[tuple[Topic, Record]]) -> None:
    """All or nothing, and for its owner's eyes only."""
    count = 0
    with _replacing(path.resolve()) as file:  # A link stays one.
        file.write(b"%s%d\n" % (_MAGIC, VERSION))
        with ZstdCompressor(level=1, write_checksum=True).stream_writer(file, closefd=False) as out:

            def put(value: Struct) -> None:
                data = msgpack.encode(value)
                out.write(len(data).to_bytes(4) + data)

            put(header)
            for topic, pairs in groupby(records, lambda each: each[0]):
                while some := [record for _, record in islice(pairs, _BATCH_RECORDS)]:
                    put(Batch(topic, some))
                    count += len(some)
            put(End(count))


def read(file: BinaryIO, name: str) -> tuple[Header, Iterator[Batch]]:
    """Damage may show only after the last batch, so read it once before acting on it."""
    if not file.seekable():
        raise Failure(f"{name} is a pipe, and a backup is read twice: save it to a file first.")
    file.seek(0)
    if not (line := _FIRST_LINE.fullmatch(file.readline(64))):
        raise Failure(f"{name} is not a fleetpulse backup. Nothing was written.")
    if int(line[1]) > VERSION:
        raise _newer(name, f"is in backup format {int(line[1])}", VERSION)
    values = _values(file, name)
    if not isinstance(header := next(values, None), Header):
        raise damaged(name, "it has no header")
    if header.state_format > FORMAT_VERSION:
        raise _newer(name, f"holds state in format {header.state_format}", FORMAT_VERSION)
    return header, _batches(values, name)


def damaged(name: str, how: str) -> Failure:
    return Failure(f"{name} is damaged ({how}): use another backup. Nothing was written.")


def _batches(values: Iterator[Header | Batch | End], name: str) -> Iterator[Batch]:
    count = 0
    while isinstance(value := next(values, None), Batch):
        count += len(value.records)
        yield value
    if value != End(count) or next(values, None):
        raise damaged(name, "records are missing")


def _values(file: BinaryIO, name: str) -> Iterator[Header | Batch | End]:
    frame, held = ZstdDecompressor().decompressobj(), bytearray()
    try:
        while not frame.eof and (packed := file.read(_READ_BYTES)):
            held += frame.decompress(packed)
            while len(held) >= 4 and len(held) >= (end := 4 + int.from_bytes(held[:4])):
                yield _decode(held[4:end])
                del held[:end]
            if len(held) > _MAX_VALUE_BYTES:
                raise damaged(name, "a record is over 1 GiB")
    except (ZstdError, MsgspecError, UnicodeError):
        raise damaged(name, f"it cannot be read at byte {file.tell():,} or before") from None
    if not frame.eof:
        raise damaged(name, "it is cut short")
    if held or frame.unused_data or file.read(1):
        raise damaged(name, "something follows its end")


def _newer(name: str, what: str, ours: int) -> Failure:
    return Failure(
        f"{name} {what}, and this release reads format {ours}: upgrade fleetpulse. "
        "Nothing was written."
    )


def _is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
        try:
            yield file.file  # type: ignore[misc]
            file.flush()
            os.fsync(file.fileno())
            Path(file.name).replace(path)
        finally:
            Path(file.name).unlink(missing_ok=True)
