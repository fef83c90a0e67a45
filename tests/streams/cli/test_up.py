import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest

from tests.support.processes import FLEETPULSE, alive
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def up(tmp_path: Path) -> Iterator[subprocess.Popen[str]]:
    command = [*FLEETPULSE, "up", "--kafka-port=0", "--port=0", "--partitions=1", "--data-dir=data"]
    with (
        (tmp_path / "stderr").open("w") as stderr,
        subprocess.Popen(
            command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=stderr, text=True
        ) as process,
    ):
        yield process
        process.kill()


def announced(up: subprocess.Popen[str]) -> dict[str, str]:
    """Wait until it is ready, and return the addresses that it printed."""
    assert up.stdout
    lines = [up.stdout.readline().split() for _ in range(4)]
    assert all(lines), "`up` ended before it was ready"
    return {line[0]: line[1] for line in lines}


def children_of(up: subprocess.Popen[str], word: str = "") -> list[psutil.Process]:
    """Its descendants, or those with `word` among their arguments."""
    children = psutil.Process(up.pid).children(recursive=True)
    try:
        return [child for child in children if not word or word in child.cmdline()]
    except psutil.NoSuchProcess:
        return []


def test_ctrl_c_stops_a_serving_stack(up: subprocess.Popen[str], tmp_path: Path) -> None:
    with urlopen(announced(up)["Metrics"]) as response:
        assert response.status == 200
    children = children_of(up)
    up.send_signal(signal.SIGINT)
    assert up.wait(60) == 0
    assert len(children) == 2 and not any(map(alive, children))
    assert "Traceback" not in (tmp_path / "stderr").read_text()


@pytest.mark.parametrize(
    ("number", "starting"),
    [(signal.SIGTERM, "kafka.tools.StorageTool"), (signal.SIGHUP, "kafka.Kafka")],
)
def test_a_signal_during_start_up(up: subprocess.Popen[str], number: int, starting: str) -> None:
    [java] = wait_for(lambda: children_of(up, starting), 180, starting)
    up.send_signal(number)
    assert up.wait(60) == 0
    assert not alive(java)


def test_a_second_ctrl_c_ends_a_stuck_worker(up: subprocess.Popen[str]) -> None:
    [worker] = wait_for(lambda: children_of(up, "worker"), 180, "the worker")
    children = children_of(up)
    worker.suspend()

    def interrupted_to_death() -> bool:
        up.send_signal(signal.SIGINT)
        return not alive(worker)

    wait_for(interrupted_to_death, 60, "the worker to be killed")
    up.wait(60)
    assert not any(map(alive, children))


def test_a_dead_worker_takes_kafka_with_it(up: subprocess.Popen[str], tmp_path: Path) -> None:
    [worker] = wait_for(lambda: children_of(up, "worker"), 180, "the worker")
    [kafka] = children_of(up, "kafka.Kafka")
    worker.kill()
    assert up.wait(60) == 1
    assert not alive(kafka)
    assert "The worker ended by signal 9" in (tmp_path / "stderr").read_text()
