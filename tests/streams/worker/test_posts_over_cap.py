"""A POST that a cap would refuse gets no 202, on real workers."""

import json
import time
from urllib.parse import quote

from fleetpulse.streams.stages.base import partition_of
from tests.support.redis import RedisServer
from tests.support.waiting import wait_for


def post(worker, *agents, tenant="default"):
    body = json.dumps([{"kind": "heartbeat", "tenant": tenant, "agent": each} for each in agents])
    status, answer = worker.request("POST", "/v1/actions", body)
    return status, json.loads(answer)


def test_one_worker_refuses_until_there_is_room(cluster):
    worker = cluster.worker(max_agents=2)

    status, answer = post(worker, "a", "b", "c", "a")
    assert (status, answer["accepted"], answer["refusals"][0]["index"]) == (202, 3, 2)
    status, answer = post(worker, "d")
    assert status == 409 and "forget_after_days" in answer["error"]
    cluster.settle()
    assert worker.request("DELETE", "/v1/tenants/default/agents/a")[0] == 202
    wait_for(lambda: post(worker, "d")[0] == 202, what="room")
    assert post(worker, "b")[0] == 202
    cluster.settle()
    assert list(worker.scorecard()["tenants"]["default"]["agents"]) == ["b", "d"]
    assert cluster.dead_letters() == []


def test_a_worker_refuses_for_the_caps_of_another(cluster, tmp_path):
    count = cluster.settings.partitions
    with RedisServer(tmp_path) as redis:
        owner, other = (
            cluster.worker(redis=redis.url, max_agents=2, max_tenants=1) for _ in range(2)
        )
        wait_for(lambda: 0 < len(owner.partitions()) == count - len(other.partitions()) < count)

        def names(tenant):
            held, everyone = owner.partitions(), (f"é/{n}" for n in range(100))
            return [name for name in everyone if partition_of(tenant, name, count) in held]

        a, b, new, *_ = names("default")
        assert not redis.client.keys("*:roster:*")
        assert post(other, a, b)[0] == 202
        cluster.settle()
        time.sleep(6)  # They are renewed, or they would have expired.

        status, answer = post(other, new)
        assert status == 409 and "max_agents is 2" in answer["error"]
        status, answer = post(other, names("second")[0], tenant="second")
        assert status == 409 and "max_tenants is 1" in answer["error"]
        assert post(other, a, b)[1]["accepted"] == 2
        assert cluster.dead_letters() == []

        cluster.settle()
        assert owner.request("DELETE", f"/v1/agent?tenant=default&agent={quote(a)}")[0] == 202
        wait_for(lambda: post(other, new)[0] == 202, what="room")
        cluster.settle()
        wait_for(lambda: post(other, a)[0] == 409, what="the new roster")
        assert post(other, new, b)[1]["accepted"] == 2

    wait_for(lambda: post(other, a)[0] == 202, what="the rosters to be dropped with Redis")
