"""A local broker with a fleet of veterans stored in it, and a worker to measure from outside."""

import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import psutil

from benchmarks import report
from benchmarks.veterans import Changelog, veterans
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.topics import Topics, ensure_topics
from fleetpulse.streams.local import children
from fleetpulse.streams.local.broker import LocalKafka
from fleetpulse.streams.local.ports import LOOPBACK, free_port
from fleetpulse.streams.local.stack import WORKER_COMMAND, worker_environment

_PATIENCE_SECONDS = 300


class Rig(NamedTuple):
    settings: Settings
    folder: Path
    seeded_bytes: int


def now_ms() -> int:
    return time.time_ns() // 1_000_000


@contextmanager
def seeded_rig(agents: int, seed: int) -> Iterator[Rig]:
    if not shutil.which("kcat"):
        raise click.ClickException("The fleet is produced with kcat: install it.")
    try:
        with (
            TemporaryDirectory(prefix="fleetpulse-benchmark-") as name,
            ThreadPoolExecutor() as pool,
        ):
            folder, fleet = Path(name), veterans(agents, seed, now_ms())
            writing = pool.submit(Changelog, fleet, Settings().partitions, folder)
            with LocalKafka(folder / "kafka") as kafka:
                settings = Settings(broker=kafka.address, port=free_port())
                ensure_topics(settings)
                changelog = writing.result()
                changelog.produce(settings.broker, Topics(settings.prefix).agent_changelog)
                yield Rig(settings, folder, changelog.size)
                kafka.kill()  # a clean stop would flush data that nobody needs
    except Failure as failure:
        raise click.ClickException(str(failure)) from None
    click.echo(report.machine())


class Worker:
    """`fleetpulse worker`. It keeps its port, and so its identity, over a restart."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self._settings, self._log = settings, folder / f"worker-{settings.port}.log"
        self._child = self._spawn()

    def crash_and_restart(self) -> None:
        self.close()
        self._child = self._spawn()

    def wait_ready(self) -> None:
        self.wait_for(lambda: self.answers("/readyz"), "the worker to be ready")

    def wait_for(
        self, done: Callable[[], bool], what: str, seconds: float = _PATIENCE_SECONDS
    ) -> None:
        deadline = time.monotonic() + seconds
        while not done():
            if self._child.poll() is not None or time.monotonic() > deadline:
                log = self._log.read_text()[-3000:]
                raise Failure(f"Gave up waiting for {what}. The worker's log ends:\n{log}")
            time.sleep(0.05)

    def answers(self, path: str) -> bool:
        with closing(HTTPConnection(LOOPBACK, self._settings.port, timeout=120)) as connection:
            try:
                connection.request("GET", path)
                response = connection.getresponse()
                response.read()
            except (OSError, HTTPException):
                return False
            return response.status == HTTPStatus.OK

    def seconds_to_answer(self, path: str) -> float:
        start = time.monotonic()
        if not self.answers(path):
            raise Failure(f"{path} failed. The log ends:\n{self._log.read_text()[-3000:]}")
        return time.monotonic() - start

    def resident_bytes(self) -> int:
        return int(psutil.Process(self._child.pid).memory_info().rss)

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self._child.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    def cpu_seconds(self) -> float:
        times = psutil.Process(self._child.pid).cpu_times()
        return float(times.user + times.system)

    def terminate(self) -> int:
        """Send SIGTERM, and return its exit status."""
        children.stop(self._child, patience_seconds=60)
        return self._child.returncode

    def warnings(self) -> list[str]:
        """A figure means little if the worker was in trouble."""
        lines = self._log.read_text().splitlines()
        return [line for line in lines if "WARNING" in line.upper() or "ERROR" in line.upper()]

    def close(self) -> None:
        children.kill(self._child)

    def _spawn(self) -> children.Child:
        env = worker_environment(self._settings)
        with self._log.open("ab") as log:
            return children.spawn(
                WORKER_COMMAND, stdout=log, stderr=log, env=env, cwd=self._log.parent
            )
