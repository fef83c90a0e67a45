"""A local broker with a seeded fleet stored in it, and a worker to measure from outside."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NamedTuple

import click
import psutil

from benchmarks import report
from benchmarks.command import require_kcat, scratch_folder
from benchmarks.fleet import Draw, actions
from benchmarks.process import Process
from benchmarks.seeding import Changelog, seeded_agents
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.topics import Topics, ensure_topics
from fleetpulse.streams.tools.local.broker import LocalKafka
from fleetpulse.streams.tools.local.ports import LOOPBACK, free_port
from fleetpulse.streams.tools.local.stack import WORKER_COMMAND, worker_environment


class Rig(NamedTuple):
    settings: Settings
    folder: Path
    seeded_bytes: int


@contextmanager
def seeded_rig(
    agents: int, seed: int, draw: Draw = actions, tenant: str | None = None
) -> Iterator[Rig]:
    require_kcat()
    with scratch_folder() as folder, ThreadPoolExecutor() as pool:
        fleet = seeded_agents(agents, seed, now_ms(), draw, tenant)
        writing = pool.submit(Changelog, fleet, Settings().partitions, folder)
        with LocalKafka(folder / "kafka") as kafka:
            settings = Settings(broker=kafka.address, port=free_port())
            ensure_topics(settings)
            changelog = writing.result()
            changelog.produce(settings.broker, Topics(settings.prefix).agent_changelog)
            yield Rig(settings, folder, changelog.size)
            kafka.kill()  # a clean stop would flush data that nobody needs
    click.echo(report.machine())


class Worker(Process):
    """`fleetpulse worker`. It keeps its port, and so its identity, over a restart."""

    _TIMEOUT_SECONDS = 300
    _POLL_SECONDS = 0.05  # the waits are what is timed

    def __init__(
        self, settings: Settings, folder: Path, command: Sequence[str] = WORKER_COMMAND
    ) -> None:
        super().__init__(command, worker_environment(settings), settings.port, folder)

    def crash_and_restart(self) -> None:
        self.close()
        self._child = self._spawn()

    def wait_ready(self) -> None:
        self.wait_for(lambda: self.answers("/readyz"), "the worker to be ready")

    def answers(self, path: str) -> bool:
        with closing(HTTPConnection(LOOPBACK, self._port, timeout=120)) as connection:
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
            raise self._failure(f"{path} failed")
        return time.monotonic() - start

    def resident_bytes(self) -> int:
        return int(psutil.Process(self._child.pid).memory_info().rss)

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self._child.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    def warnings(self) -> list[str]:
        """A figure means little if the worker was in trouble."""
        lines = self._log.read_text().splitlines()
        return [line for line in lines if "WARNING" in line.upper() or "ERROR" in line.upper()]
