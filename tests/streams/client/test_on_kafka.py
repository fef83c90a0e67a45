import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from kafka import KafkaProducer

from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.encoding import encode_transition
from fleetpulse.streams.client import Client, Transition, transitions
from fleetpulse.streams.kafka.topics import Topics, ensure_topics
from fleetpulse.streams.tools.local.ports import free_port
from tests.support.records import consume, produce
from tests.support.waiting import wait_for

FORKING_AGENT = """
import multiprocessing, os, sys
from fleetpulse.streams.client import Client

client = Client(agent="a")
client.journal(id="connected")
assert client.flush(60)
client.journal(id="buffered")
if not (pid := os.fork()):
    client.journal(id="forked")
    sys.exit()
os.waitpid(pid, 0)
child = multiprocessing.get_context("fork").Process(target=client.journal, kwargs={"id": "child"})
child.start()
child.join()
client.journal(id="last")
"""


def run(code, broker, prefix):
    env = os.environ | {"FLEETPULSE_BROKER": broker, "FLEETPULSE_PREFIX": prefix}
    done = subprocess.run(
        [sys.executable, "-c", code], env=env, capture_output=True, text=True, timeout=90
    )
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return done


def sent(settings):
    records = consume(settings.broker, Topics(settings.prefix).actions)
    return [ActionDecoder().decode(record.value, record.timestamp) for record in records]


def event(name, format="avro"):
    transition = Transition(id=name, time=1, type="w.low", tenant="t", summary="s")
    return encode_transition(transition, format, schema_id=1)


def follow(settings, group):
    deadline = time.monotonic() + 60
    stream = transitions(
        group, settings.broker, prefix=settings.prefix, stop=lambda: time.monotonic() > deadline
    )
    return closing(stream)


def test_an_agent_exits_without_a_broker_and_says_what_was_lost(prefix):
    code = "from fleetpulse.streams.client import Client; Client(agent='a').heartbeat()"
    assert "1 actions dropped" in run(code, f"127.0.0.1:{free_port()}", prefix).stderr


def test_each_process_sends_its_own_actions_as_it_exits(settings):
    run(FORKING_AGENT, settings.broker, settings.prefix)
    ids = sorted(action.id for action in sent(settings))
    assert ids == ["buffered", "child", "connected", "forked", "last"]


def test_threads_share_a_client_and_keep_their_order(settings):
    with Client(settings.broker, prefix=settings.prefix) as client, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda a: [client.journal(agent=a, id=str(n)) for n in range(700)], "abcd"))
        assert client.flush(60)
    actions = sent(settings)
    for agent in "abcd":
        assert [int(a.id) for a in actions if a.agent == agent] == list(range(700))


def test_a_transition_comes_again_until_the_caller_is_back_for_the_next(settings, caplog):
    topics = Topics(settings.prefix)
    with follow(settings, "pager") as stream, ThreadPoolExecutor(1) as pool:
        first = pool.submit(next, stream)
        wait_for(lambda: "Found no topic" in caplog.text)
        ensure_topics(settings)
        with KafkaProducer(bootstrap_servers=settings.broker, transactional_id="t") as producer:
            producer.init_transactions()
            producer.begin_transaction()
            producer.send(topics.transitions, event("aborted"), b"key").get(60)
            producer.abort_transaction()
        values = [event("a"), b"foreign", event("b", "json"), event("c", "confluent")]
        produce(settings.broker, topics.transitions, values)
        assert [first.result().id, next(stream).id] == ["a", "b"]
    with follow(settings, "pager") as stream:
        assert [next(stream).id, next(stream).id] == ["b", "c"]
    left_open = "from fleetpulse.streams.client import *; s = transitions('pager'); print(next(s))"
    assert "id='c'" in run(left_open, settings.broker, settings.prefix).stdout


def test_an_agent_that_hangs_goes_dormant_and_one_that_finished_does_not(cluster):
    cluster.worker(silence_seconds=2, grace_seconds=0)
    settings = cluster.settings
    with Client(settings.broker, prefix=settings.prefix) as client:
        with client.work(agent="finished"):
            pass
        with client.work(agent="hung"), follow(settings, "pager") as stream:
            assert next(t for t in stream if t.type == "agent.dormant").agent == "hung"
    assert [t.agent for t in cluster.transitions("agent.dormant")] == ["hung"]
