"""A contender's process, and the CPU time that it has used."""

import resource
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil

from fleetpulse.streams.errors import Failure
from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.ports import LOOPBACK


class Process:
    _TIMEOUT_SECONDS = 900.0
    _POLL_SECONDS = 0.2

    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], port: int, folder: Path
    ) -> None:
        self._port, self._log = port, folder / f"process-{port}.log"
        self._command, self._env = command, env
        self._child = self._spawn()

    def cpu_seconds(self) -> float:
        """User and system time so far, of all its threads."""
        times = psutil.Process(self._child.pid).cpu_times()
        return float(times.user + times.system)

    def wait_for(self, done: Callable[[], bool], what: str, seconds: float | None = None) -> None:
        deadline = time.monotonic() + (seconds or self._TIMEOUT_SECONDS)
        while not done():
            if self._child.poll() is not None or time.monotonic() > deadline:
                raise self._failure(f"Gave up waiting for {what}")
            time.sleep(self._POLL_SECONDS)

    def get(self, path: str) -> bytes:
        with closing(HTTPConnection(LOOPBACK, self._port, timeout=60)) as connection:
            connection.request("GET", path)
            return connection.getresponse().read()

    def stop(self) -> float:
        """End it with SIGTERM, and return the CPU-seconds that ending took."""
        before = self.cpu_seconds() + _reaped_cpu_seconds()
        if (status := self.terminate()) != 0:
            raise self._failure(f"The contender ended with status {status}")
        return _reaped_cpu_seconds() - before

    def terminate(self) -> int:
        """Send SIGTERM, and return its exit status."""
        children.stop(self._child, timeout_seconds=60)
        return self._child.returncode

    def close(self) -> None:
        children.kill(self._child)

    def _spawn(self) -> children.Child:
        with self._log.open("ab") as log:
            return children.spawn(
                self._command, stdout=log, stderr=log, env=self._env, cwd=self._log.parent
            )

    def _failure(self, problem: str) -> Failure:
        return Failure(f"{problem}. Its log ends:\n{self._log.read_text()[-3000:]}")


def _reaped_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
