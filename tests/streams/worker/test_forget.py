"""`fleetpulse forget` and `DELETE`, with real workers and Redis."""

import json
import subprocess
from uuid import uuid4

from kafka import KafkaProducer

from fleetpulse.schemas.actions import Dispatch, Project
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.streams.kafka.forgetting import Forget, send_forget
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.tools.local.stack import worker_environment
from tests.support.processes import FLEETPULSE
from tests.support.redis import RedisServer
from tests.support.waiting import wait_for
from tests.support.workers import now_ms

NAMES = [("acme", "leaver: é/1"), ("acme", "stayer"), *(("closed", f"c{n}") for n in range(6))]


def forget(settings, *words):
    command, env = [*FLEETPULSE, "forget", *words], worker_environment(settings)
    done = subprocess.run(
        command, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    return done.returncode, (done.stdout + done.stderr).strip()


def all_of(redis):
    read = {b"string": redis.get, b"hash": redis.hgetall, b"zset": lambda k: redis.zrange(k, 0, -1)}
    return str({key: read.get(redis.type(key), str)(key) for key in redis.scan_iter()})


def test_what_is_forgotten_stays_gone_after_a_kill_from_redis_and_the_history_too(
    cluster, tmp_path
):
    settings = cluster.settings
    crashes = [Dispatch(time=now_ms(), tenant=t, agent=a, outcome="errored") for t, a in NAMES * 8]
    send_actions(settings, [*crashes, Project(time=now_ms(), tenant="closed")])
    assert forget(settings, "--tenant", "acme")[0] == 2, "it must ask first"
    with RedisServer(tmp_path) as redis:
        worker = cluster.worker(redis=redis.url)

        def everywhere():
            paths = "/v1/scorecard", "/metrics", "/v1/transitions?limit=200", "/v1/concerns"
            return [*map(worker.get, paths), all_of(redis.client)]

        wait_for(lambda: all("leaver" in e and "closed" in e for e in everywhere()[:3]), 60, "all")
        wait_for(lambda: all_of(redis.client).count("leaver") > 4, 60, "Redis")

        said = forget(settings, "--tenant", "closed", "--yes")
        assert said == (0, "Forgot the tenant 'closed' and its 6 agents.")
        assert forget(settings, "--tenant", "acme", "--agent", "typo", "--yes")[0] == 1
        assert worker.request("DELETE", "/v1/tenants/acme/agents/typo")[0] == 404
        assert worker.request("DELETE", "/v1/tenants/acme/agents/leaver%3A%20%C3%A9%2F1")[0] == 202
        worker.kill()
        worker.start()

        def gone():
            found = "".join(everywhere())
            return "leaver" not in found and not any(f"{q}closed" in found for q in '":')

        wait_for(gone, 60, "them to be gone")
        assert all("stayer" in each for each in everywhere())
        worker.kill()
        fresh = cluster.worker(data_dir=str(tmp_path / "fresh"), session_timeout_seconds=4)
        wait_for(lambda: not json.loads(fresh.get("/v1/transitions"))["partial"], 60, "its history")
        told = json.loads(fresh.get("/v1/transitions?limit=200"))["transitions"]
        assert {(each["tenant"], each["agent"]) for each in told} == {("acme", "stayer")}

    raised = cluster.transitions()
    assert len({each.id for each in raised}) == len(raised)
    resolved = {each.resolves for each in raised}
    assert [e.agent for e in raised if e.type == "agent.failing" and e.id not in resolved] == [
        "stayer"
    ]
    assert cluster.dead_letters() == []
    command = [*FLEETPULSE, "score", "--from-topic", "--json"]
    scored = json.loads(subprocess.check_output(command, env=worker_environment(settings)))
    assert {name: list(t["agents"]) for name, t in scored["tenants"].items()} == {
        "acme": ["stayer"]
    }


def test_what_follows_a_request_in_one_backlog_is_scored_and_in_the_history(cluster, tmp_path):
    def send(count):
        dispatches = [Dispatch(time=now_ms(), tenant=t, agent=a, outcome="errored") for t, a in who]
        projects = [Project(time=now_ms(), tenant=t, topology="hybrid") for t in tenants]
        send_actions(settings, [*dispatches * count, *projects])

    def listed(transitions):
        return sorted((each["tenant"], each["agent"]) for each in transitions if each["agent"])

    settings, tenants = cluster.settings, [f"t{n}" for n in range(4)]
    who = [(tenant, agent) for tenant in tenants for agent in "ab"]
    send(9)
    for request in (*map(Forget, tenants[1:]), Forget("t0", "a"), Forget("t0", "b")):
        send_forget(settings, request)
    send(8)
    with RedisServer(tmp_path) as redis:
        worker, key = cluster.worker(redis=redis.url), f"{settings.prefix}:transitions"
        cluster.settle()

        def everywhere():
            told = json.loads(worker.get("/v1/transitions?limit=200"))["transitions"]
            return listed(told), listed(map(json.loads, redis.client.zrange(key, 0, -1)))

        wait_for(lambda: everywhere() == (who, who), 60, "one `agent.failing` of each")
        cards = worker.scorecard()["tenants"]
    assert {t: (c["efs"]["topology"], c["dispatches"]["total"]) for t, c in cards.items()} == (
        dict.fromkeys(tenants, ("hybrid", 16))
    )


def test_reading_the_topic_forgets_what_the_worker_did_whatever_the_senders_clock(cluster):
    def send(agent, lead_ms):
        value = encode_action(Dispatch(time=now_ms(), agent=agent, outcome="clean"))
        stamp = now_ms() + lead_ms
        cluster.produce({"value": value, "partition": n, "timestamp_ms": stamp} for n in range(4))
        cluster.settle(unkeyed=True)

    cluster.worker()
    send("gone", +60_000)
    for agent in ("gone", "back"):
        send_forget(cluster.settings, Forget("default", agent))
    send("back", -60_000)
    command = [*FLEETPULSE, "score", "--from-topic", "--json"]
    scored = json.loads(subprocess.check_output(command, env=worker_environment(cluster.settings)))
    agents = scored["tenants"]["default"]["agents"]
    assert {name: card["calibration"]["total"] for name, card in agents.items()} == {"back": 4}


def test_a_name_that_is_in_kafka_but_not_scored_yet_is_forgotten_despite_its_404(cluster):
    worker = cluster.worker()
    cluster.settle()
    late = Dispatch(time=now_ms(), agent="late", outcome="clean")
    options = {"bootstrap_servers": cluster.settings.broker, "transactional_id": uuid4().hex}
    with KafkaProducer(**options) as producer:
        producer.init_transactions()
        producer.begin_transaction()  # so that the worker cannot read it yet
        producer.send(cluster.topics.actions, encode_action(late), action_key(late)).get(30)
        assert worker.request("DELETE", "/v1/tenants/default/agents/late")[0] == 404
        producer.commit_transaction()
    wait_for(lambda: cluster.transitions("agent.forgotten"), 60, "it to be forgotten")
    assert worker.request("GET", "/v1/tenants/default/agents/late")[0] == 404
