"""Brokers that are set up unlike ours. `tests/clusters` has more, on each version."""

from contextlib import closing
from dataclasses import replace

import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.streams.errors import Failure, Obstacle
from fleetpulse.streams.kafka.connection import BrokerAway, admin_client, check_broker
from fleetpulse.streams.kafka.topic_configs import read_configs
from fleetpulse.streams.kafka.topics import Topics, ensure_topics
from fleetpulse.streams.tools.local.broker import LocalKafka
from tests.support.brokers import NEWEST, OLDEST, class_path
from tests.support.brokers.strict import documented, strict_kafka
from tests.support.brokers.tour import tour
from tests.support.obstacles import findings, wait_until_stopped_by
from tests.support.workers import Cluster

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with strict_kafka(tmp_path_factory.mktemp("strict"), NEWEST) as running:
        yield running


def test_everything_runs_with_the_documented_acls_a_policy_and_oauth(strict, prefix, tmp_path):
    tour(strict, prefix, tmp_path)


def test_a_policy_that_allows_no_tuning_still_gives_compacted_changelogs(strict):
    settings = replace(strict.root, prefix="untuned")
    ensure_topics(settings)
    with admin_client(settings) as admin:
        configs = read_configs(admin, Topics("untuned").changelogs).values()
    chosen = [(each["cleanup.policy"], each["message.timestamp.type"]) for each in configs]
    assert chosen == [("compact", "LogAppendTime")] * 3


def test_a_policy_that_limits_retention_gives_a_shorter_history(strict, caplog):
    settings = replace(strict.root, prefix="brief")
    ensure_topics(settings)
    with admin_client(settings) as admin:
        configs = read_configs(admin, Topics("brief").events).values()
    assert [each["retention.ms"] for each in configs] == [str(30 * DAY_MS)] * 2
    assert "refused to keep transitions for 90 days (Nothing is kept" in caplog.text


def test_a_policy_that_refuses_a_topic_is_quoted(strict):
    with pytest.raises(Obstacle, match=r"forbidden.actions \(Ask the platform team.*partitions=2"):
        ensure_topics(replace(strict.root, prefix="forbidden"))


def test_a_token_from_a_function_as_msk_iam_gives_it(strict, prefix, tmp_path, monkeypatch):
    good, foreign = strict.oauth.token(prefix), strict.oauth.token(prefix, audience="mail")
    (tmp_path / "signer.py").write_text(
        "import time\n"
        f"def good(): return {good!r}, round(time.time() * 1000) + 900_000\n"
        f"def foreign(): return {foreign!r}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    root = replace(strict.root, prefix=prefix)
    settings = replace(
        strict.user(prefix, root, documented(root, "A worker")),
        sasl_oauth_token_url=None,
        sasl_oauth_extensions=("logicalCluster=one",),
    )
    assert ensure_topics(replace(settings, sasl_oauth_provider="signer:good")) == 2
    with pytest.raises(Failure, match="refused the OAuth token") as caught:
        check_broker(replace(settings, sasl_oauth_provider="signer:foreign"))
    assert not isinstance(caught.value, BrokerAway)
    assert foreign not in str(caught.value)


def test_one_old_broker_with_kafkas_default_for_the_transaction_log(tmp_path):
    default = {"transaction.state.log.replication.factor": "3"}
    with LocalKafka(tmp_path / "kafka", properties=default, class_path=class_path(OLDEST)) as kafka:
        settings = Settings(broker=kafka.address, partitions=1)
        with closing(Cluster(settings, tmp_path)) as cluster:
            worker = cluster.worker(wait=False)
            ensure_topics(settings)
            fix = "transaction.state.log.replication.factor and transaction.state.log.min.isr"
            assert fix in findings(worker.settings)["coordinators"]
            assert "to at most 1" in wait_until_stopped_by(worker, fix)
        kafka.kill()
