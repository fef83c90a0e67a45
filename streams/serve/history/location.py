"""Where a worker keeps its index."""

import fcntl
import os
from itertools import count
from pathlib import Path

from platformdirs import user_data_path

from fleetpulse.schemas.settings import Settings


def claim(settings: Settings) -> Path:
    """The prefix's first file that no running worker has, until this process ends or starts over.

    Every index holds the same, so any worker can resume any of them, whatever its own name.
    """
    folder = Path(settings.data_dir or user_data_path("fleetpulse")).expanduser() / "history"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    files = (folder / f"{settings.prefix}.{number}.sqlite" for number in count())
    return next(file for file in files if _lock(file.with_suffix(".lock")))


def _lock(file: Path) -> bool:
    descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            return False
        raise
    return True
