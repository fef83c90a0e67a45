"""Whatever happens to a worker, each action counts once and each transition is seen once."""

import json
import signal
import threading
import time
from random import Random

import pytest
from msgspec import structs

from fleetpulse.schemas.actions import AgentAction
from fleetpulse.schemas.encoding import action_to_json
from fleetpulse.schemas.keys import action_key
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.kafka.topics import partition_for
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.parity import replayable, score_differences
from tests.support.waiting import wait_for
from tests.support.workers import now_ms


def workload(seed):
    """Actions, half of them with no id, and their records, with misplaced and bad ones."""
    rng = Random(seed)
    actions = [
        structs.replace(action, id=None) if rng.random() < 0.5 else action
        for action in simulate(seed=seed, end_ms=now_ms() - 7_200_000, days=40, agents=24)
    ]
    records = []
    for number, action in enumerate(actions):
        key = action_key(action)
        # By agent, since order holds only along one path.
        astray = isinstance(action, AgentAction) and len(action.agent) % 2
        value = json.dumps(action_to_json(action)).encode()
        records.append({"key": key, "value": value, "partition": partition_for(key, 4) ^ astray})
        if number % 200 == 0:
            records.append({"key": key, "value": b"bad %d" % number})
    return actions, records


def check_exact(cluster, worker, actions, records):
    cluster.settle()
    # The workers are in their import grace, so only deadlines that an action passed have fired.
    last = {(a.tenant, getattr(a, "agent", None)): a.time for a in actions}
    expected = replayable(replay(actions, cluster.settings).transitions)
    expected = [each for each in expected if each.time <= last[each.tenant, each.agent]]
    assert replayable(cluster.transitions()) == expected
    bad = sorted(record["value"] for record in records if record["value"].startswith(b"bad"))
    assert sorted(letter.value for letter in cluster.dead_letters()) == bad

    worker.stop()
    worker = cluster.worker(grace_seconds=0, import_grace_seconds=0)
    cluster.wait_out(2000, 60, "the deadlines")

    def scores_agree():
        found = score_differences(worker.scorecard(), actions, cluster.settings)
        print(found)  # pytest shows it when the test has failed
        return not found

    wait_for(scores_agree, 60, "the scores of a clean run")


def under_load(cluster, records, faults):
    """Run each fault while a share of the records is being produced."""
    share = -(-len(records) // len(faults))
    for number, fault in enumerate(faults):
        sender = threading.Thread(
            target=cluster.produce, args=[records[number * share : (number + 1) * share]]
        )
        sender.start()
        time.sleep(0.5 + number % 3 / 5)
        fault()
        sender.join()


def test_kill_9_under_load(cluster):
    actions, records = workload(seed=1)
    worker = cluster.worker(checkpoint_seconds=2)

    def crash():
        worker.kill()
        worker.start()

    under_load(cluster, records, [crash] * 4)
    check_exact(cluster, worker, actions, records)


@pytest.mark.thorough
def test_workers_join_freeze_and_leave(cluster):
    actions, records = workload(seed=2)
    quick = {"session_timeout_seconds": 3, "checkpoint_seconds": 2}
    first = cluster.worker(**quick)

    def freeze():
        first.process.send_signal(signal.SIGSTOP)
        second = cluster.workers[1]
        wait_for(lambda: not second.scorecard()["partial"], what="the other to take over")
        first.process.send_signal(signal.SIGCONT)
        wait_for(lambda: second.scorecard()["partial"], what="the frozen worker to come back")

    def leave():
        assert cluster.workers[1].stop() == 0

    under_load(cluster, records, [lambda: cluster.worker(**quick), freeze, leave])
    check_exact(cluster, first, actions, records)
