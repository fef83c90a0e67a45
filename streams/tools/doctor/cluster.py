"""The checks that go through Kafka, each skipped if one that it depends on has failed."""

from contextlib import closing
from typing import Any

from kafka import KafkaAdminClient

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.core.words import counted
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import (
    BrokerAway,
    broker_count,
    check_broker,
    client_options,
    explained,
    uses_oauth,
)
from fleetpulse.streams.kafka.reading import committed_consumer
from fleetpulse.streams.kafka.topics import Topics, visible_counts
from fleetpulse.streams.tools.doctor.access import check_access
from fleetpulse.streams.tools.doctor.check import Check, Skew, failed, skipped
from fleetpulse.streams.tools.doctor.clocks import stamps
from fleetpulse.streams.tools.doctor.dead_letters import check_dead_letters
from fleetpulse.streams.tools.doctor.group import check_lag, check_workers
from fleetpulse.streams.tools.doctor.records import Records
from fleetpulse.streams.tools.doctor.topics import check_settings, check_topics
from fleetpulse.streams.tools.doctor.transactions import check_transactions

_ON_TOPICS = ("lag", "transactions", "dead letters", "state", "agents")
NAMES = ("broker", "topics", "acls", "coordinators", "workers", *_ON_TOPICS)
_TIMEOUT_MS = 5000


def check_cluster(settings: Settings) -> tuple[list[Check], list[Skew]]:
    try:
        check_broker(settings)
    except Failure as error:
        advice = "check the settings security_protocol and sasl_*, and the broker's log"
        return [failed("broker", error, advice), *skipped("Needs the broker.", *NAMES[1:])], []
    checks: list[Check] = []
    try:
        with (
            explained(settings),
            KafkaAdminClient(**client_options(settings), request_timeout_ms=_TIMEOUT_MS) as admin,
        ):
            return checks, _run_checks(admin, settings, checks)
    except Failure as error:
        if not (undone := [name for name in NAMES if all(c.name != name for c in checks)]):
            return checks, []
        last = _cut_short(undone[0], error)
        return [*checks, last, *skipped(f"Needs the {last.name} check.", *undone[1:])], []


def _run_checks(admin: Any, settings: Settings, checks: list[Check]) -> list[Skew]:
    """Adds to `checks` as it goes, so that an error half-way loses none of them."""
    topics = Topics(settings.prefix)
    brokers = broker_count(admin)
    user = f" as {settings.sasl_username}" if "SASL" in settings.security_protocol else ""
    user = " with an OAuth token" if uses_oauth(settings) else user
    way = f"{settings.broker} over {settings.security_protocol}{user}"
    checks.append(Check("broker", "ok", f"Reached {counted(brokers, 'broker')} at {way}."))

    checks += check_topics(admin, topics, brokers)
    if _any_failed(checks):
        checks += skipped("Needs sound topics.", "acls", "coordinators")
    else:
        names = [*topics.all, *filter(None, [settings.otlp_topic])]
        counts = visible_counts(admin.describe_topics(names))
        checks += check_settings(settings, counts)
        checks += check_access(admin, settings, counts[topics.actions])
    readable = not _any_failed([check for check in checks if check.name != "acls"])
    checks.append(workers := check_workers(admin, topics))
    if not readable:
        checks += skipped("Needs sound topics and coordinators.", *_ON_TOPICS)
        return []

    consumer = committed_consumer(settings, fetch_max_wait_ms=50, request_timeout_ms=_TIMEOUT_MS)
    with closing(consumer):
        records, running = Records(consumer, counts), workers.status != "failed"
        if running:
            checks.append(check_lag(admin, records, topics))
        else:
            checks += skipped("Needs a worker.", "lag")
        checks.append(check_transactions(admin, counts))
        checks.append(check_dead_letters(records, topics))
        # Imported here, so that --help and the checks before it need not wait for Faust to load.
        from fleetpulse.streams.tools.doctor.state import check_state

        checks += check_state(admin, records, settings, counts[topics.actions], sample=running)
        return stamps(records, topics)


def _any_failed(checks: list[Check]) -> bool:
    return any(check.status == "failed" for check in checks)


def _cut_short(name: str, error: Failure) -> Check:
    if isinstance(error, BrokerAway):
        advice = "Check that every address in its advertised.listeners can be reached from here."
        return Check(name, "failed", "Kafka answered at first, and then did not.", advice)
    return failed(name, error, "check this user's ACLs, and the broker's log")
