"""Both live routes outlive the broker, and lose nothing that had waited."""

from contextlib import closing

import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.connection import admin_client
from fleetpulse.streams.tools.local.broker import LocalKafka
from tests.support.records import produce
from tests.support.spans import as_json, run, span
from tests.support.waiting import wait_for
from tests.support.workers import Cluster

TRIPPED = {"code": 2, "message": "Guardrail tripwire triggered"}


@pytest.mark.slow
def test_a_broker_that_goes_away(tmp_path):
    with LocalKafka(tmp_path / "kafka") as kafka:
        settings = Settings(broker=kafka.address, partitions=1, otlp_topic="spans")
        with admin_client(settings) as admin:
            admin.create_topics({"spans": {"num_partitions": 1, "replication_factor": 1}})
        with closing(Cluster(settings, tmp_path)) as cluster:
            worker = cluster.worker()

            def post(*spans):
                headers = {"Content-Type": "application/json"}
                return worker.request("POST", "/v1/traces", as_json(*spans), headers)[0]

            def total():
                tenants = worker.scorecard()["tenants"]
                return (tenants.get("default", {}).get("dispatches") or {}).get("total")

            produce(kafka.address, "spans", [as_json(run(1, 0, 1, trace=2))])
            wait_for(lambda: total() == 1, what="the relay")
            kafka.kill()
            request = (span(2, 1, 0, 1, status=TRIPPED), run(1, 0, 2))
            assert post(*request) == 503
            kafka.start_node()
            worker.wait_ready()
            wait_for(lambda: post(*request) == 200, what="the retry")
            produce(kafka.address, "spans", [as_json(run(1, 0, 3, trace=3))])
            wait_for(lambda: total() == 3, 90, "both routes")
        kafka.kill()
