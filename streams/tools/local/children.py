"""Child processes that end with their parent."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import PathLike, getpid
from pathlib import Path
from typing import IO, Any

Child = subprocess.Popen[bytes]
Output = IO[Any] | int | None

_PDEATHSIG = Path(__file__).with_name("pdeathsig.py")

# Linux kills such a child when the *thread* that started it ends, so all of them start
# from one thread that lasts as long as the process.
_spawner = ThreadPoolExecutor(max_workers=1, thread_name_prefix="spawner")


def spawn(
    command: Sequence[str | PathLike[str]],
    *,
    stdout: Output = None,
    stderr: Output = None,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Child:
    """Start a child that, on Linux, dies with this process even after `kill -9`.

    It has its own session, so Ctrl-C reaches only the parent, which chooses the order of stopping.
    """
    if sys.platform == "linux":
        command = [sys.executable, "-I", "-S", _PDEATHSIG, str(getpid()), *command]

    def start() -> Child:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env=env,
            cwd=cwd,
            start_new_session=True,
        )

    return _spawner.submit(start).result()


def stop(*children: Child, timeout_seconds: float = 15) -> None:
    """Ask children to end. Kill those that take too long, or all when the wait is interrupted."""
    try:
        for child in children:
            child.terminate()
        for child in children:
            child.wait(timeout_seconds)
    except subprocess.TimeoutExpired:
        pass
    finally:
        kill(*children)


def kill(*children: Child) -> None:
    """End children at once, as a crash would."""
    for child in children:
        child.kill()
    for child in children:
        child.wait()
