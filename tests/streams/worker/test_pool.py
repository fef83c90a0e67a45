"""`worker --processes`, and the standbys that its workers keep of each other."""

import socket
import sys
from dataclasses import replace
from types import SimpleNamespace

import psutil

from fleetpulse.schemas.actions import Dispatch
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.cli.process import pool as pools
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.tools.local.ports import free_port
from tests.support.processes import alive
from tests.support.scrapes import series
from tests.support.waiting import wait_for
from tests.support.workers import Worker, now_ms


def two_free_ports():
    port = free_port()
    with socket.socket() as after:
        return port if after.connect_ex(("127.0.0.1", port + 1)) else two_free_ports()


def test_a_pool_shares_the_partitions_replaces_a_killed_worker_and_stops_as_one(cluster, tmp_path):
    (tmp_path / "fleetpulse.toml").write_text("processes = 2\n")  # which its workers must not obey
    (tmp_path / "queue.py").write_text("")  # nor import
    first = cluster.worker(port=two_free_ports(), processes=2)
    pool = first, Worker(replace(first.settings, port=first.settings.port + 1), tmp_path)
    runs = [Dispatch(time=now_ms(), agent=f"a{n}", outcome="clean") for n in range(40)]

    def shared():
        if [len(each.partitions()) for each in pool] != [2, 2]:
            return False
        found = [series(each.get("/metrics")) for each in pool]
        return [sum(v for k, v in each.items() if k[0] == "standby_ready") for each in found] == [
            2,
            2,
        ]

    wait_for(shared, 60, "two workers, each with the other's standbys")
    send_actions(cluster.settings, runs)
    victim, other = psutil.Process(first.process.pid).children()
    victim.kill()
    send_actions(cluster.settings, runs)
    wait_for(lambda: not alive(victim) and shared(), 60, "its successor")
    cluster.settle()
    agents = [c for each in pool for c in each.scorecard()["tenants"]["default"]["agents"].values()]
    assert [each["calibration"]["total"] for each in agents] == [2] * 40
    assert first.stop() == 0 and not alive(other)


def test_a_pool_says_when_it_kills_a_worker_that_does_not_stop(tmp_path, monkeypatch, caplog):
    def interrupt(_):
        wait_for(lambda: len([*tmp_path.iterdir()]) == 2, what="both to ignore SIGTERM")
        raise KeyboardInterrupt

    deaf = (
        "import os, signal, sys; signal.signal(signal.SIGTERM, signal.SIG_IGN); "
        "os.mkdir(f'{sys.argv[1]}/{os.getpid()}'); signal.pause()"
    )
    monkeypatch.setattr(pools, "WORKER_COMMAND", [sys.executable, "-c", deaf, tmp_path])
    monkeypatch.setattr(pools, "_STOP_SECONDS", 0.1)
    monkeypatch.setattr(pools, "time", SimpleNamespace(sleep=interrupt))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert pools.run_pool(Settings(processes=2)) == 0
    assert "Killed 2 of the pool's processes" in caplog.text
