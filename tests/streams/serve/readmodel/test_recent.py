import json
from contextlib import closing
from types import SimpleNamespace

from kafka import KafkaProducer

from fleetpulse.schemas.encoding import encode_transition
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.connection import client_options
from fleetpulse.streams.kafka.topics import ensure_topics
from fleetpulse.streams.serve.readmodel.recent import KEPT, RecentTransitions
from tests.support.waiting import wait_for


def encoded(n, tenant="acme"):
    return encode_transition(
        Transition(id=str(n), time=n, emitted=n, type="w.low", tenant=tenant, summary="")
    )


def test_the_newest_are_kept_once_each():
    recent = RecentTransitions(Settings())
    records = [SimpleNamespace(timestamp=n, offset=n, value=encoded(n)) for n in range(KEPT + 50)]
    recent.add(records[100:])
    recent.add(records[:200])
    assert [entry.place[0] for entry in recent.entries] == list(range(KEPT + 49, 49, -1))


def test_a_new_worker_lists_what_was_committed_and_nothing_aborted(cluster, settings):
    ensure_topics(settings)
    options = client_options(settings) | {"transactional_id": settings.prefix}
    with closing(KafkaProducer(**options)) as producer:
        producer.init_transactions()
        for n, tenant in enumerate(["acme", "aborted", "other", "acme"], 1):
            producer.begin_transaction()
            producer.send(cluster.topics.transitions, encoded(n, tenant), partition=0).get(60)
            producer.abort_transaction() if tenant == "aborted" else producer.commit_transaction()
    worker = cluster.worker()

    def ask(query):
        return json.loads(worker.get(f"/v1/transitions?{query}"))

    wait_for(lambda: not ask("")["partial"])
    for query, ids in (("", "431"), ("limit=1", "4"), ("tenant=acme", "41"), ("agent=a", "")):
        found = ask(query)["transitions"]
        assert [each["id"] for each in found] == list(ids)
