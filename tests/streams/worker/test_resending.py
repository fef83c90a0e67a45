"""What a worker makes of a request that comes twice, and of history that comes late."""

import json
import uuid
from contextlib import closing

import pytest

from fleetpulse.schemas.encoding import action_to_json
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, parse_time
from fleetpulse.scorers.replay import replay
from tests.support import spans
from tests.support.actions import act
from tests.support.imports import bad_week, healthy
from tests.support.parity import replayable, score_differences
from tests.support.workers import Cluster, now_ms

MANY = 1500
GRACE_SECONDS = 2


@pytest.fixture(scope="module")
def cluster(kafka, tmp_path_factory):
    prefix = f"test-{uuid.uuid4().hex[:12]}"
    settings = Settings(broker=kafka.address, prefix=prefix, partitions=2)
    with closing(Cluster(settings, tmp_path_factory.mktemp("resending"))) as running:
        # With no grace, a watermark between two of a request's batches would find a silence.
        running.worker(grace_seconds=GRACE_SECONDS, import_grace_seconds=0)
        yield running


def post(worker, path, body):
    status, answer = worker.request("POST", path, body, {"Content-Type": "application/json"})
    assert status in (200, 202), answer


def as_body(actions):
    return json.dumps([action_to_json(each) for each in actions])


def test_large_requests_count_once_though_the_worker_restarts_between_the_posts(cluster):
    [worker], now = cluster.workers, now_ms()
    request = [act("task", now, tenant="posted", id=str(n), verdict="green") for n in range(MANY)]
    request += [act("chain", now, tenant="posted", id=str(n), success=True) for n in range(MANY)]
    # So that a chain that counted twice would show in the share that succeeded.
    failures = [act("chain", now, tenant="posted", success=False) for _ in range(MANY // 3)]
    # More than a trace remembers of its own spans.
    calls = [spans.tool(n + 2, 1, 0, 1) for n in range(MANY)]
    export = spans.as_json(*calls, spans.run(1, 0, 2), resource={"service.namespace": "traced"})

    def post_both():
        post(worker, "/v1/actions", as_body(request))
        post(worker, "/v1/traces", export)
        cluster.settle()

    post(worker, "/v1/actions", as_body(failures))
    post_both()
    assert worker.stop() == 0
    worker.start()
    post_both()

    scorecard = worker.scorecard()
    traced = scorecard["tenants"]["traced"]["agents"]["builder"]
    posted = scorecard["tenants"]["posted"]
    assert (traced["tools"]["search"]["calls"], traced["calibration"]["total"]) == (MANY, 1)
    assert posted["agents"]["builder"]["w"]["actions"] == MANY
    scorecard["tenants"] = {"posted": posted}
    assert score_differences(scorecard, failures + request, cluster.settings) == []
    assert cluster.dead_letters() == []


def test_last_months_bad_week_is_imported_for_a_healthy_fleet(cluster):
    [worker], settings, now = cluster.workers, cluster.settings, now_ms()
    live, old = healthy(1, now, 60), bad_week(2, now - 3 * 7 * DAY_MS, 40)
    for actions in (live, old):
        post(worker, "/v1/actions", as_body(actions))
        cluster.settle()
    cluster.wait_out(GRACE_SECONDS * 1000, 60, "any deadline")

    raised = [each for each in cluster.transitions() if each.tenant == "acme"]
    today = [each for each in raised if each.time > now - DAY_MS]
    assert replayable(today) == replayable(replay(live, settings).transitions)
    scorecard = worker.scorecard()
    tenant = scorecard["tenants"]["acme"]
    wanted = replay(live + old, settings, at=parse_time(scorecard["at"])).tenants["acme"]
    assert (tenant["w"]["band"], tenant["dispatches"]) == ("ok", wanted["dispatches"])
    for name, in_order in wanted["agents"].items():
        agent = tenant["agents"][name]
        assert agent["w"]["score"] == pytest.approx(in_order["w"]["score"], abs=1e-9)
        assert (agent["w"]["band"], agent["calibration"]) == ("ok", in_order["calibration"])
