"""`fleetpulse backup` and `restore`, against real workers."""

import json
import subprocess
import threading
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count, pairwise
from pathlib import Path

import pytest
from kafka import KafkaProducer
from msgspec import structs

from fleetpulse.schemas.actions import Chain, Dispatch, ToolCall
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.kafka.connection import admin_client, client_options
from fleetpulse.streams.kafka.mutes import read_mutes
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.kafka.topics import ensure_topics, partition_counts, partition_for
from fleetpulse.streams.tools.backup import file
from fleetpulse.streams.tools.demo.history import simulate
from fleetpulse.streams.tools.local.stack import worker_environment
from tests.support import spans
from tests.support.parity import replayable, score_differences
from tests.support.processes import FLEETPULSE
from tests.support.waiting import wait_for
from tests.support.workers import Cluster, now_ms

FIXTURE = Path(__file__).parents[3] / "fixtures" / "backup-v1"


def fleetpulse(settings, *words):
    command = [*FLEETPULSE, *map(str, words)]
    done = subprocess.run(command, env=worker_environment(settings), capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def settled(cluster, worker, actions):
    cluster.settle()
    cluster.wait_out(8000, 60, "the tenants' reports")
    return score_differences(worker.scorecard(), actions, cluster.settings)


def test_a_backup_under_load_goes_from_8_partitions_to_13(settings, target, tmp_path):
    history = simulate(seed=3, end_ms=now_ms() - 7_200_000, tenants=2, per_day=3)
    live, stop, numbers = [], threading.Event(), count()

    def load(cluster):
        """Every third agent writes to the wrong partition."""
        while not stop.is_set():
            batch = []
            for n in [next(numbers) for _ in range(60)]:
                who = {
                    "time": now_ms(),
                    "tenant": f"live-{n % 2}",
                    "agent": f"a{n % 30}",
                    "id": str(n),
                }
                run = Dispatch(outcome="errored" if n % 30 < 2 else "clean", **who)
                batch.append(run if n // 30 % 2 else ToolCall(tool="sql", outcome="ok", **who))
            cluster.produce(
                {
                    "key": (key := action_key(each)),
                    "value": encode_action(each),
                    "partition": (partition_for(key, 8) + (int(each.id) % 3 == 0)) % 8,
                }
                for each in batch
            )
            live.extend(batch)

    with closing(Cluster(replace(settings, partitions=8), tmp_path)) as old:
        old.worker(), old.worker()
        send_actions(old.settings, history)
        assert fleetpulse(old.settings, "mute", "--tenant", "live-0")[0] == 0
        (sender := threading.Thread(target=load, args=[old])).start()
        try:
            wait_for(lambda: len(live) > 600 and old.transitions("agent.failing"), what="the load")
            before, sent = {each.id for each in old.transitions()}, list(live)
            status, said = fleetpulse(old.settings, "backup", tmp_path / "backup")
        finally:
            stop.set()
            sender.join()
        assert status == 0 and "recent actions" in said, said
        assert fleetpulse(old.settings, "restore", tmp_path / "backup")[0] == 1, "it is in use"
        old.settle()
        during = {each.id for each in old.transitions()}

    status, said = fleetpulse(target.settings, "restore", tmp_path / "backup", "--partitions", 13)
    assert status == 0 and "13 partitions" in said, said
    worker = target.worker()
    assert len(worker.partitions()) == 13
    assert len(live) > len(sent)
    send_actions(target.settings, live[len(sent) :])  # Their ids drop those that it has.
    assert settled(target, worker, history + live) == []
    after = {each.id for each in target.transitions()}
    assert before and not before & after
    wanted = replayable(replay(live, settings).transitions)
    assert wanted and [each for each in wanted if each.id not in during | after] == []
    assert len(read_mutes(target.settings).active(now_ms())) == 1


@pytest.mark.parametrize("killed", [pytest.param(False, marks=pytest.mark.thorough), True])
def test_a_move_loses_no_action_and_counts_none_twice(cluster, target, tmp_path, killed):
    """As the docs say to do it; or from a worker that was killed, with actions left unscored."""
    history = simulate(seed=5, end_ms=now_ms() - 7_200_000, tenants=1, per_day=3)
    history = [structs.replace(each, id=None) for each in history]  # so that a repeat would count
    third = len(history) // 3
    worker = cluster.worker(checkpoint_seconds=3600)
    send_actions(cluster.settings, history[:third])
    end = (now_ms() - spans.START_MS) / 1000
    step = spans.as_json(spans.tool(2, 1, end - 2, end - 1))
    assert (
        worker.request("POST", "/v1/traces", step, {"Content-Type": "application/json"})[0] == 200
    )
    cluster.settle()
    if killed:
        worker.kill()
    send_actions(cluster.settings, history[third : 2 * third])
    rest = partial(send_actions, replace(target.settings, partitions=3), history[2 * third :])
    if not killed:
        rest()
        cluster.settle()
        worker.stop()

    assert fleetpulse(cluster.settings, "backup", tmp_path / "backup")[0] == 0
    status, said = fleetpulse(
        replace(target.settings, partitions=8), "restore", tmp_path / "backup"
    )
    assert status == 0 and f"{4 if killed else 3} partitions" in said, said
    assert ("not empty" in said) != killed and "out of order" not in said
    if killed:
        rest()
    worker = target.worker()
    root = spans.as_json(spans.run(1, end - 3, end))
    assert (
        worker.request("POST", "/v1/traces", root, {"Content-Type": "application/json"})[0] == 200
    )
    target.settle()
    target.wait_out(8000, 60, "the tenants' reports")
    scorecard = worker.scorecard()
    traced = scorecard["tenants"].pop("default")["agents"]["builder"]
    assert traced["tools"]["search"]["calls"] == 1, "the span that waited for its run"
    assert score_differences(scorecard, history, cluster.settings) == []


def test_a_backup_of_a_restored_prefix_has_all_that_the_first_had(cluster, target, tmp_path):
    worker = cluster.worker(checkpoint_seconds=3600)
    for some in (1, 10):  # The first is stored with its tenant, and the others are not yet.
        send_actions(cluster.settings, [Chain(time=now_ms(), success=True)] * some)
        cluster.settle()
    worker.kill()
    between = replace(cluster.settings, prefix=f"{cluster.settings.prefix}-between")
    for source, to in pairwise((cluster.settings, between, target.settings)):
        assert fleetpulse(source, "backup", tmp_path / "backup")[0] == 0
        assert fleetpulse(to, "restore", tmp_path / "backup")[0] == 0
    worker = target.worker()
    target.settle()
    assert worker.scorecard()["tenants"]["default"]["efs"]["chains"]["total"] == 11


@pytest.mark.parametrize("everywhere", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_a_prefix_that_was_given_more_partitions_can_be_moved(
    cluster, target, tmp_path, everywhere
):
    history = simulate(seed=5, end_ms=now_ms() - 7_200_000, tenants=1, per_day=1)
    history, half = [structs.replace(each, id=None) for each in history], len(history) // 2
    worker = cluster.worker()
    send_actions(cluster.settings, history[:half])
    cluster.settle()
    worker.stop()
    grown = cluster.topics.copartitioned if everywhere else [cluster.topics.actions]
    with admin_client(cluster.settings) as admin:
        admin.create_partitions(dict.fromkeys(grown, 7))
        wait_for(lambda: set(partition_counts(admin, grown).values()) == {7}, what="partitions")
        admin.wait_for_topics(grown)
    with closing(KafkaProducer(**client_options(cluster.settings))) as producer:
        for each in history[half:]:
            producer.send(cluster.topics.actions, encode_action(each), action_key(each))
        producer.flush()

    status, said = fleetpulse(cluster.settings, "backup", tmp_path / "backup")
    assert status == 0, said
    assert fleetpulse(target.settings, "restore", tmp_path / "backup")[0] == 0
    assert settled(target, target.worker(), history) == []


def test_the_first_format_still_restores(target):
    assert fleetpulse(target.settings, "restore", FIXTURE, "--partitions", 3)[0] == 0
    worker = target.worker()
    target.settle()
    tenants = worker.scorecard()["tenants"]
    assert list(tenants.pop("default")["agents"]) == ["builder"], "of a trace that is still open"
    totals = {
        f"{name}/{agent}": card["calibration"] and card["calibration"]["total"]
        for name, tenant in tenants.items()
        for agent, card in tenant["agents"].items()
    }
    assert totals == json.loads(FIXTURE.with_suffix(".json").read_text())
    assert target.dead_letters() == []


def test_a_settings_file_can_ask_for_the_default_number_of_partitions(target, tmp_path):
    (config := tmp_path / "fleetpulse.toml").write_text("partitions = 8")
    settings = replace(target.settings, partitions=8)
    status, said = fleetpulse(settings, "restore", FIXTURE, "--config", config)
    assert status == 0 and "with 8 partitions" in said, said


def test_only_a_record_that_a_registry_might_explain_is_warned_of(cluster, tmp_path):
    cluster.worker(checkpoint_seconds=3600)
    cluster.produce(
        {"key": b"k", "value": value} for value in (b"{not json", None, b"\0\0\0\0\7\xff")
    )
    cluster.settle()
    status, said = fleetpulse(cluster.settings, "backup", tmp_path / "backup")
    assert status == 0 and "left out 1 recent record that" in said, said


def test_a_prefix_whose_restore_was_stopped_is_refused_by_workers(target, monkeypatch, caplog):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("fleetpulse.streams.tools.backup.restoring._Lane.send", interrupted)
    where = ["--broker", target.settings.broker, "--prefix", target.settings.prefix]
    assert run(["restore", str(FIXTURE), *where]) == 130
    assert "may be incomplete" in caplog.text
    worker = target.worker(wait=False)
    assert worker.process.wait(60) == 1
    assert "has not finished" in worker.log()


def test_a_damaged_or_newer_backup_is_refused_and_nothing_is_written(target, tmp_path, capsys):
    good, path, settings = FIXTURE.read_bytes(), tmp_path / "bad", target.settings
    flipped = [good[:n] + bytes([good[n] ^ 4]) + good[n + 1 :] for n in range(30, len(good), 997)]
    file.write(path, file.Header("p", 1, 0, 0, state_format=4), [])
    newer_state = path.read_bytes()
    file.write(path, file.Header("p", 1, 0, 0), [("agent_changelog", file.Record(b"[1]", b"\3"))])
    cases = {
        "is damaged": [
            *flipped,
            good[:-1],
            good[:-5],
            good[:300],
            good[:20],
            good + b"x",
            path.read_bytes(),
        ],
        "upgrade fleetpulse": [good.replace(b"backup 1", b"backup 2", 1), newer_state],
        "is not a fleetpulse backup": [b"", b'{"kind": "heartbeat"}\n', good[1:]],
    }
    for cause, contents in cases.items():
        for content in contents:
            path.write_bytes(content)
            assert (
                run(
                    ["restore", str(path), "--broker", settings.broker, "--prefix", settings.prefix]
                )
                == 1
            )
            assert cause in capsys.readouterr().err
    with admin_client(settings) as admin:
        assert partition_counts(admin, target.topics.all) == {}


@pytest.mark.thorough
def test_a_backup_replaces_only_a_backup_and_is_private(settings, tmp_path):
    ensure_topics(settings)
    (other := tmp_path / "notes.txt").write_text("mine")
    assert fleetpulse(settings, "backup", other)[0] == 1
    assert other.read_text() == "mine"
    assert "needs a file" in fleetpulse(settings, "backup", "-")[1]
    (link := tmp_path / "link").symlink_to("b")
    assert [fleetpulse(settings, "backup", each)[0] for each in (tmp_path / "b", link)] == [0, 0]
    assert link.is_symlink()
    assert (tmp_path / "b").stat().st_mode & 0o077 == 0
    assert sorted(each.name for each in tmp_path.iterdir()) == ["b", "link", "notes.txt"]
