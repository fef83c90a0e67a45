"""A follower's saved state. It holds no prompt or result, and one process uses it at a time."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import TypeVar

import msgspec
from platformdirs import user_data_path

from fleetpulse.schemas.refusal import quote
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.ingest.follow.position import Position
from fleetpulse.streams.ingest.transcripts.state import TranscriptState

FORMAT_VERSION = 1

_T = TypeVar("_T")


class _Header(msgspec.Struct, kw_only=True):
    """What every version has."""

    version: int
    paths: set[bytes] = msgspec.field(default_factory=set)
    """As the user gave them, made absolute."""


class State(_Header, kw_only=True):
    """It may gain fields with defaults. Any other change needs a new version and a migration."""

    version: int = FORMAT_VERSION
    positions: dict[bytes, Position] = msgspec.field(default_factory=dict)
    """By path, least recently read first. A file that has gone may come back, or be renamed."""
    transcripts: TranscriptState = msgspec.field(default_factory=TranscriptState)
    unreported: dict[str, bytes] = msgspec.field(default_factory=dict)
    """By task id, the file in which a finished task's report may yet appear."""
    sent: list[int] = msgspec.field(default_factory=list)
    """Hashes of the latest ids, oldest first."""


@contextmanager
def claim(settings: Settings, tenant: str, paths: list[bytes]) -> Iterator[Path]:
    """The file for this destination and these paths, locked until the block or the process ends."""
    data = Path(settings.data_dir or user_data_path("fleetpulse")).expanduser()
    destination = map(os.fsencode, [*sorted(settings.brokers), settings.prefix, tenant])
    folder = data / "follow" / _name(destination)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # One path in common is enough: a shell expands `*.jsonl` to a longer list each day.
    saved = sorted(folder.glob("*.msgpack"))
    known = (file for file in saved if not _decode(file, _Header).paths.isdisjoint(paths))
    file = next(known, folder / f"{_name(sorted(paths))}.msgpack")
    with file.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure("Another `send --follow` is already sending these files there.") from None
        yield file


def load(file: Path) -> State:
    if not file.exists():
        return State()
    if _decode(file, _Header).version > FORMAT_VERSION:
        raise Failure(f"{file} was written by a newer fleetpulse: upgrade this one.")
    return _decode(file, State)


def moved(settings: Settings, tenant: str, paths: list[bytes], prefix: str) -> State:
    """The state of these paths under the prefix whose scores were moved to this one."""
    with claim(replace(settings, prefix=prefix), tenant, paths) as file:
        if not file.exists():
            raise Failure(
                f"These files have no saved positions for the prefix {quote(prefix)}: give the "
                "broker, tenant and data folder that they were followed with."
            )
        return load(file)


def save(file: Path, state: State) -> None:
    """A crash or a power cut leaves the old state or the new, whole."""
    draft = file.with_suffix(".draft")
    with draft.open("wb") as out:
        out.write(msgspec.msgpack.encode(state))
        out.flush()
        os.fsync(out.fileno())
    draft.replace(file)


def _decode(file: Path, shape: type[_T]) -> _T:
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=shape)
    except ValueError:
        raise Failure(
            f"The saved positions in {file} are damaged: delete it to send all again."
        ) from None


def _name(parts: Iterable[bytes]) -> str:
    return blake2b(b"\0".join(parts), digest_size=8).hexdigest()
