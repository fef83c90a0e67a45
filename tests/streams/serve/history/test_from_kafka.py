"""Filling the index from a real broker."""

import json
from contextlib import ExitStack, closing

import pytest
from kafka import KafkaProducer, TopicPartition

from fleetpulse.schemas.encoding import encode_transition
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.streams.kafka.connection import admin_client, client_options
from fleetpulse.streams.kafka.topics import ensure_topics
from fleetpulse.streams.serve.history import follower as module
from fleetpulse.streams.serve.history.follower import Follower
from fleetpulse.streams.serve.history.index import Index, Unusable
from fleetpulse.streams.serve.history.search import Search
from tests.support.obstacles import configure, delete
from tests.support.waiting import wait_for
from tests.support.workers import now_ms


def record(n, tenant="acme", **options):
    each = Transition(id=str(n), time=n, emitted=n, type="w.low", tenant=tenant, summary="")
    return {"value": encode_transition(each), "partition": 0, **options}


def held(index):
    return [int(each.transition.id) for each in index.search(Search(limit=10_000)).found]


def follow(settings, index, until=lambda follower: follower.caught_up):
    """Return the numbers that it read from Kafka."""
    heard = []
    with ExitStack() as stack:
        follower = Follower(settings, index, heard.extend, stack)
        wait_for(lambda: follower.step() or until(follower))
    return [int(each.transition.id) for each in heard]


def ask(worker, query=""):
    return json.loads(worker.get(f"/v1/transitions?{query}"))


def listed(worker, query=""):
    wait_for(lambda: not ask(worker)["partial"])
    return "".join(each["id"] for each in ask(worker, query)["transitions"])


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(module, "_FIRST_CHUNK", 10)
    monkeypatch.setattr(module, "_CHUNK", 35)


def test_a_backlog_is_read_newest_first_and_once_across_restarts(cluster, settings, small_chunks):
    index, topic = Index(None), cluster.topics.transitions
    ensure_topics(settings)
    options = client_options(settings) | {"transactional_id": settings.prefix}
    with closing(KafkaProducer(**options)) as producer:
        producer.init_transactions()
        for start in range(0, 140, 20):
            producer.begin_transaction()
            for n in range(start, start + 20):
                producer.send(topic, **record(n))
            producer.flush()
            producer.abort_transaction() if start == 60 else producer.commit_transaction()
    cluster.produce([record(140), {"value": b"foreign", "partition": 1}], topic)
    wait_for(lambda: len(cluster.records(topic)) == 122)

    early = follow(settings, index, until=lambda _: held(index))
    assert early == list(range(132, 141))
    cluster.produce([record(141, partition=3)], cluster.topics.dormancy)
    rest = follow(settings, index)
    committed = [n for n in range(142) if not 60 <= n < 80]
    assert sorted(early + rest) == held(index)[::-1] == committed
    assert index.search(Search(limit=1)).oldest == 0

    delete(settings, cluster.topics.dormancy)
    ensure_topics(settings)
    cluster.produce([record(n, partition=3) for n in range(5)], cluster.topics.dormancy)
    with pytest.raises(Unusable, match="a topic that was made anew"):
        follow(settings, index)


def test_what_is_too_old_or_gone_from_kafka_moves_oldest(cluster, settings, small_chunks):
    topic, now = cluster.topics.transitions, now_ms()
    ensure_topics(settings)
    configure(settings, topic, {"retention.ms": "-1"})
    old = [record(n, timestamp_ms=now - 91 * DAY_MS) for n in range(100)]
    imported = Transition(id="100", time=1, emitted=now, type="w.low", tenant="a", summary="")
    new = {"value": encode_transition(imported), "partition": 0}
    cluster.produce([*old, new], topic)
    for _ in ("too old", "gone"):
        index = Index(None)
        assert follow(settings, index) == [100]
        assert index.search(Search(limit=1)).oldest == now
        with admin_client(settings) as admin:
            admin.delete_records({TopicPartition(topic, 0): 100})


def test_a_worker_rebuilds_a_damaged_file_and_follows_the_news(cluster, settings, tmp_path):
    topic, file = cluster.topics.transitions, tmp_path / "history" / f"{settings.prefix}.0.sqlite"
    file.parent.mkdir()
    file.write_bytes(b"not a database" * 1000)
    cluster.produce([record(1), record(2, "other"), record(3)], topic)
    worker = cluster.worker(data_dir=str(tmp_path))
    assert (listed(worker), listed(worker, "tenant=acme&limit=1")) == ("321", "3")
    cluster.produce([record(4)], topic)
    wait_for(lambda: listed(worker) == "4321")
    assert file.read_bytes().startswith(b"SQLite")


@pytest.mark.thorough
def test_a_worker_resumes_and_one_with_no_folder_uses_memory(cluster, settings, tmp_path):
    topic = cluster.topics.transitions
    cluster.produce([record(1), record(2)], topic)
    worker = cluster.worker(data_dir=str(tmp_path))
    assert listed(worker) == "21"
    worker.kill()
    with admin_client(settings) as admin:
        admin.delete_records({TopicPartition(topic, 0): 1})
    assert listed(worker.start()) == "21"

    (tmp_path / "a-file").touch()
    homeless = cluster.worker(data_dir=str(tmp_path / "a-file"))
    assert listed(homeless) == "2"
    assert homeless.log().count("Cannot keep the history on disk") == 1


@pytest.mark.thorough
def test_a_flood_and_a_topic_made_anew_under_a_running_worker(cluster, settings):
    worker, topic = cluster.worker(), cluster.topics.transitions
    cluster.produce([record(1, "quiet"), *(record(n) for n in range(2, 30_000))], topic)

    def count():
        total, page = 0, {"next": ""}
        while page["next"] is not None:
            page = ask(worker, f"limit=1000&cursor={page['next']}")
            total += len(page["transitions"])
        return total

    wait_for(lambda: count() == 29_999)
    assert listed(worker, "tenant=quiet") == "1"
    delete(settings, topic)
    cluster.produce([record(7)], topic)
    wait_for(lambda: listed(worker) == "7")
