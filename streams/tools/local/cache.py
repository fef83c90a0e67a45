"""Downloads that are made once and kept in the user's cache folder."""

import fcntl
import shutil
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from fleetpulse.streams.errors import Failure


def cached_folder(name: str, fill: Callable[[Path], None]) -> Path:
    """Return the folder `name`, having `fill` write it first if it is not there.

    Processes that race take turns, and the folder appears whole or not at all.
    """
    folder = user_cache_path("fleetpulse") / name
    if folder.is_dir():
        return folder
    draft = folder.with_name(f"{name}.draft")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                fill(draft)
                draft.rename(folder)
    except OSError as error:
        raise Failure(f"Cannot write to the cache in {folder.parent}: {error.strerror}.") from error
    return folder
