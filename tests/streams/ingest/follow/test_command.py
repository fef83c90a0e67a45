import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pytest

from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.times import DAY_MS, format_time
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.ingest.follow import store
from fleetpulse.streams.tools.local.broker import LocalKafka
from fleetpulse.streams.tools.local.stack import worker_environment
from tests.support import spans
from tests.support.processes import FLEETPULSE
from tests.support.records import consume
from tests.support.transcripts import SAMPLES, call, jsonl, prompt, result
from tests.support.waiting import wait_for
from tests.support.workers import now_ms

MARKER = "zq-planted-marker"


@pytest.mark.slow
def test_nothing_is_lost_repeated_or_leaked_over_restarts_and_an_outage(tmp_path):
    logs, data, output = tmp_path / "logs", tmp_path / "data", tmp_path / "output"
    logs.mkdir()

    def write(*lines):
        with (logs / "session.jsonl").open("ab") as file:
            file.write(jsonl(*lines))

    def turn(ending, starting):
        write(result(ending, f"Found {MARKER}."), call(starting, prompt=MARKER))

    def wait_saved(count):
        wait_for(lambda: any(len(store.load(f).sent) == count for f in data.rglob("*.msgpack")))

    @contextmanager
    def following():
        flags = ["--broker", broker.address, "--partitions", "1", "--data-dir", data]
        flags.append("--sub-agents-only")
        with output.open("ab") as out:
            command = [*FLEETPULSE, "send", logs, "--follow", *flags]
            process = subprocess.Popen(command, stdout=out, stderr=out)
        try:
            yield process
        finally:
            process.kill()
            process.wait()
            print(output.read_text())

    with LocalKafka(tmp_path / "kafka") as broker:
        write(call("t1", prompt=MARKER))
        turn("t1", "t2")
        with following():  # Ends by kill -9.
            wait_saved(1)
        turn("t2", "t3")
        with following() as process:
            wait_saved(2)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        turn("t3", "t4")
        with following() as process:
            wait_saved(3)
            broker.kill()
            turn("t4", "t5")
            wait_for(lambda: "waiting" in output.read_text())
            wait_saved(3)  # Still: Kafka does not have the fourth.
            broker.start_node()
            wait_saved(4)
            process.terminate()
            assert process.wait(30) == 0
        records = consume(broker.address, "fleetpulse.actions")
        broker.kill()

    assert [ActionDecoder().decode(r.value, 2**42).id for r in records] == ["t1", "t2", "t3", "t4"]
    assert "Sent 1 action" in output.read_text() and "Sent 2 actions" in output.read_text()
    kept = [file.read_bytes() for file in [output, *data.rglob("*.*")]]
    assert not any(MARKER.encode() in each for each in [*kept, *(r.value for r in records)])


def test_after_a_move_it_carries_on_from_the_old_prefixs_positions(settings, tmp_path):
    log, new = tmp_path / "actions.jsonl", f"{settings.prefix}-new"

    def sends(prefix, *flags):
        with log.open("a") as file:
            print(json.dumps({"kind": "heartbeat", "time": now_ms(), "agent": "a"}), file=file)
        size, topic = log.stat().st_size, f"{prefix}.actions"
        command = [*FLEETPULSE, "send", log, "-f", "--data-dir", tmp_path, *flags]
        environment = worker_environment(replace(settings, prefix=prefix))
        with subprocess.Popen(command, env=environment) as process:
            try:
                wait_for(lambda: max(offsets(), default=0) == size, 60)
            finally:
                process.terminate()
        return len(consume(settings.broker, topic))

    def offsets():
        states = map(store.load, tmp_path.rglob("*.msgpack"))
        return [position.offset for state in states for position in state.positions.values()]

    assert sends(settings.prefix) == 1
    assert [sends(new, "--moved-from", settings.prefix) for _ in range(2)] == [1, 2]


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["-"], 2, "standard input"),
        ([".", "--strict"], 2, "--strict"),
        (["nope"], 1, "No file"),
        ([".", "--moved-from", "never"], 1, "no saved positions for the prefix 'never'"),
    ],
)
def test_a_mistake_gets_one_line(args, status, words, capsys):
    assert run(["send", "--follow", *args]) == status
    [sentence] = capsys.readouterr().err.splitlines()
    assert words in sentence


def test_a_worker_gets_the_calibration_that_score_prints(cluster, tmp_path, capsys):
    worker, settings = cluster.worker(wait=False), cluster.settings
    logs = tmp_path / "logs"
    logs.mkdir()
    # Moved to yesterday: a worker's windows go by today's date.
    yesterday = format_time(now_ms() - DAY_MS)[:10].encode()
    for number, file in enumerate(SAMPLES.rglob("*.jsonl")):
        text = re.sub(rb"\d{4}-\d\d-\d\d(?=T)", yesterday, file.read_bytes())
        (logs / str(number)).write_bytes(text)
        os.utime(logs / str(number), (number, number))
    assert run(["score", str(logs), "--json", "--at", str(now_ms())]) == 0
    expected = calibration(json.loads(capsys.readouterr().out))
    assert expected

    worker.wait_ready()
    flags = ["--broker", settings.broker, "--prefix", settings.prefix, "--data-dir", tmp_path]
    with subprocess.Popen([*FLEETPULSE, "send", logs, "--follow", *flags]) as process:
        try:
            wait_for(lambda: calibration(worker.scorecard()) == expected, 40)
        finally:
            process.kill()


def calibration(scorecard):
    agents = scorecard["tenants"].get("default", {}).get("agents", {})
    return {name: card["calibration"] for name, card in agents.items()}


def test_a_worker_reports_the_headless_turn_and_the_trace_that_stop_writing(cluster, tmp_path):
    worker = cluster.worker(silence_seconds=3, grace_seconds=0)
    (logs := tmp_path / "logs").mkdir()
    now = {"timestamp": format_time(now_ms())}
    for entrypoint in ("cli", "sdk-cli"):
        lines = prompt(cwd=f"/srv/{entrypoint}"), call("c", tool="Bash")
        own = now | {"entrypoint": entrypoint, "uuid": entrypoint}
        (logs / entrypoint).write_bytes(jsonl(*(each | own for each in lines)))
    end = (now_ms() - spans.START_MS) / 1000
    (logs / "traces").write_bytes(spans.as_json(spans.step(2, 1, end - 1, end)) + b"\n")
    flags = ["--broker", cluster.settings.broker, "--prefix", cluster.settings.prefix]
    process = subprocess.Popen([*FLEETPULSE, "send", logs, "-f", *flags, "--data-dir", tmp_path])
    try:
        wait_for(lambda: len(cluster.transitions("agent.dormant")) >= 2, what="the pages")
        cluster.wait_out(2000, 60, "any other")
    finally:
        process.kill()
        process.wait()
    agents = worker.scorecard()["tenants"]["default"]["agents"]
    states = {name: card["liveness"]["state"] for name, card in agents.items()}
    assert states == {
        "builder": "dormant",
        "claude-code@sdk-cli": "dormant",
        "claude-code@cli": "idle",
    }
