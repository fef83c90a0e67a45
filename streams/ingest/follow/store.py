"""A follower's state on disk, which one process holds at a time."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path

import msgspec
from platformdirs import user_data_path

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.ingest.follow.state import FORMAT_VERSION, State


class _Header(msgspec.Struct):
    version: int
    paths: set[bytes] = msgspec.field(default_factory=set)


@contextmanager
def claim(settings: Settings, tenant: str, paths: list[bytes]) -> Iterator[Path]:
    """The file for this destination and these paths, locked until the block or the process ends."""
    data = Path(settings.data_dir or user_data_path("fleetpulse")).expanduser()
    destination = map(os.fsencode, [*sorted(settings.brokers), settings.prefix, tenant])
    folder = data / "follow" / _name(destination)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # One path in common is enough: a shell expands `*.jsonl` to a longer list each day.
    saved = sorted(folder.glob("*.msgpack"))
    known = (file for file in saved if not _header(file).paths.isdisjoint(paths))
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
    if _header(file).version > FORMAT_VERSION:
        raise Failure(f"{file} was written by a newer fleetpulse: upgrade this one.")
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=State)
    except ValueError:
        raise _damaged(file) from None


def save(file: Path, state: State) -> None:
    """A crash or a power cut leaves the old state or the new, whole."""
    draft = file.with_suffix(".draft")
    with draft.open("wb") as out:
        out.write(msgspec.msgpack.encode(state))
        out.flush()
        os.fsync(out.fileno())
    draft.replace(file)


def _header(file: Path) -> _Header:
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=_Header)
    except ValueError:
        raise _damaged(file) from None


def _damaged(file: Path) -> Failure:
    return Failure(f"The saved positions in {file} are damaged: delete it to send all again.")


def _name(parts: Iterable[bytes]) -> str:
    return blake2b(b"\0".join(parts), digest_size=8).hexdigest()
