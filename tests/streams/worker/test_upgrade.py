"""What a release left in Kafka and on disk opens whole: today's commands finish its work.

A fixture holds the topics of a worker that was killed, with more actions queued since, and the
positions of `send --follow`. Beside them is what the release itself made of all that.
`record_release.py` writes it.
"""

import asyncio
import gzip
import sys
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from msgspec import json, msgpack, structs

from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.encoding import decode_transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import parse_time
from fleetpulse.streams.engine.checkpoint import CHECKPOINT_KEY, Checkpoint
from fleetpulse.streams.kafka.connection import admin_client
from fleetpulse.streams.kafka.topics import ensure_topics, partition_counts
from fleetpulse.streams.stages.layout import keys_of
from fleetpulse.streams.tools.backup.restoring import restore
from fleetpulse.streams.tools.backup.saving import back_up
from fleetpulse.streams.tools.doctor.cluster import check_cluster
from tests.support.parity import differences
from tests.support.processes import FLEETPULSE
from tests.support.releases import FIXTURES, LOGS, follow, moved, positions_folder
from tests.support.scrapes import series
from tests.support.stages import Driver
from tests.support.waiting import wait_for

AVRO_MAGIC = b"\xc3\x01"
# Scores depend on the date, so the worker runs at the instant of the recorded scorecard.
WORKER_AT = """
from fleetpulse.streams import clock
clock.now_ms = clock.CLOCK.now_ms = lambda: {}
from fleetpulse.streams.cli.main import main
main()
"""


@pytest.fixture(params=["25a56e3"])
def release(request):
    file = FIXTURES / f"release-{request.param}.msgpack.gz"
    return msgpack.decode(gzip.decompress(file.read_bytes()))


class Loader:
    """Writes each record at its recorded offset, since the state refers to offsets."""

    def __init__(self, broker, stack):
        self._plain, self._transactional = (
            stack.enter_context(KafkaProducer(bootstrap_servers=broker, transactional_id=name))
            for name in (None, "loader")
        )
        self._consumer = stack.enter_context(closing(KafkaConsumer(bootstrap_servers=broker)))
        self._transactional.init_transactions()

    def load(self, tp, partition):
        records, run = partition["records"], []
        next_offsets = [*(record[0] for record in records[1:]), partition["end"]]
        for record, next_offset in zip(records, next_offsets, strict=False):
            run.append(record)
            if (gap := next_offset - record[0] - 1) or next_offset == partition["end"]:
                self._write(tp, run, gap)
                run = []

    def _write(self, tp, run, gap):
        """A gap of one is a commit marker. A longer one is filled by an aborted transaction."""
        if gap:
            self._transactional.begin_transaction()
        producer = self._transactional if gap == 1 else self._plain
        sent = [
            producer.send(tp.topic, value, key, list(map(tuple, headers)), tp.partition, time)
            for _, time, key, value, headers in run
        ]
        assert [each.get(60).offset for each in sent] == [record[0] for record in run]
        if gap == 1:
            self._transactional.commit_transaction()
        elif gap:
            for _ in range(gap - 1):
                self._transactional.send(tp.topic, b"aborted", b"", None, tp.partition).get(60)
            self._transactional.abort_transaction()
        end = run[-1][0] + 1 + gap
        wait_for(lambda: self._consumer.end_offsets([tp])[tp] == end, what="the marker")


def load(settings, topics):
    topics = {f"{settings.prefix}.{name}": partitions for name, partitions in topics.items()}
    with admin_client(settings) as admin, ExitStack() as stack:
        # Without retention, since the recorded timestamps grow old.
        config = {"num_partitions": 2, "replication_factor": 1, "configs": {"retention.ms": "-1"}}
        admin.create_topics(dict.fromkeys(topics, config))
        admin.wait_for_topics(list(topics))
        loader = Loader(settings.broker, stack)
        for topic, partitions in topics.items():
            for number, partition in enumerate(partitions):
                loader.load(TopicPartition(topic, number), partition)


def stored(changelog):
    """The last payload of each key."""
    return {key: value and value[1:] for _, _, key, value, _ in changelog["records"]}


def values_from(partition, offset):
    return [value for at, _, _, value, _ in partition["records"] if at >= offset]


def lost(scorecard, released):
    """Where today's scorecard differs on the released keys. It may have more."""

    def names(card):
        return {name: set(tenant["agents"]) for name, tenant in card["tenants"].items()}

    assert names(scorecard) == names(released)
    return [each for each in differences(scorecard, released) if each[2] != "absent"]


def comparable(transitions):
    """Without the evidence, which the release did not give."""

    def released(each):
        details = {k: v for k, v in each.details.items() if k not in ("evidence", "changed")}
        return structs.replace(each, emitted=None, details=details)

    return sorted(map(released, transitions), key=lambda t: t.id)


def test_the_fixture_holds_unfinished_work_of_every_kind(release):
    topics, feed = release["topics"], []
    for actions, changelog in zip(topics["actions"], topics["agents-changelog"], strict=True):
        checkpoint = json.decode(stored(changelog)[b'["bookmark"]'])
        assert 0 < checkpoint["checkpoint"] < checkpoint["answered"] < actions["end"]
        queued = values_from(actions, checkpoint["answered"])
        assert sum(value.startswith(AVRO_MAGIC) for value in queued) > 20
    for records, changelog in zip(topics["tenant-feed"], topics["tenants-changelog"], strict=True):
        tenants = [each for key, each in stored(changelog).items() if key.startswith(b'["tenant"')]
        for tenant in map(msgpack.decode, tenants):
            key = f"{tenant['state']['tenant']}/".encode()
            feed += [r[3] for r in records["records"] if r[2] == key and r[0] > tenant["offset"]]
    assert {msgpack.decode(value[1:])["type"] for value in feed} == {"action", "summaries"}
    written = sum(len(p["records"]) for name in ("transitions", "dormancy") for p in topics[name])
    assert 0 < written < len(release["transitions"])


def test_renamed_fields_keep_their_stored_names(release):
    repartitioned = set()
    for partition in release["topics"]["agents-changelog"]:
        entries = {key: value for _, _, key, value, _ in partition["records"] if value}
        checkpoint = entries.pop(CHECKPOINT_KEY)[1:]
        written = json.encode(json.decode(checkpoint, type=Checkpoint))
        assert json.decode(written).items() >= json.decode(checkpoint).items()
        values = {tuple(json.decode(k)[1:]): entries[k][1:] for k in keys_of("agent", entries)}
        agents = Driver(Settings(), 0, (entries, {})).agents.agents
        for name, value in values.items():
            agent = agents[name].unpack(entries, Settings())
            [(_, written)] = agent.entries()
            stored, now = (msgpack.decode(each) | {"state": None} for each in (value, written))
            now["ids"] = [pool[:3] for pool in now["ids"]]  # A pool has gained fields at its end.
            assert {name: now.get(name) for name in stored} == stored
            if agent.repartitioned:
                repartitioned.add(name)
    assert repartitioned == {("acme", "migrator"), ("acme-2", "migrator")}


def test_todays_commands_finish_what_the_release_left(release, cluster, tmp_path):
    load(cluster.settings, release["topics"])
    logs, data = tmp_path / "logs", tmp_path / "data"
    logs.mkdir()
    for name, content in release["files"].items():
        (logs / name).write_bytes(content)
    (folder := positions_folder(data, cluster.settings)).mkdir(parents=True)
    positions = moved(release["positions"], LOGS, bytes(logs))
    (folder / "positions.msgpack").write_bytes(msgpack.encode(positions))
    assert follow(FLEETPULSE, cluster, logs, data) == release["unsent"]

    released = release["scorecard"]
    program = WORKER_AT.format(parse_time(released["at"]))
    worker = cluster.worker(command=[sys.executable, "-c", program, "worker"])

    def check():
        cluster.settle()
        assert lost(worker.scorecard(), released) == []
        assert comparable(cluster.transitions()) == comparable(
            map(decode_transition, release["transitions"])
        )
        assert cluster.dead_letters() == []

    def duplicates():
        return series(worker.get("/metrics"))["actions_duplicate_total",]

    check()
    assert duplicates() == 0
    with admin_client(cluster.settings) as admin:  # The setting says 4.
        counts = partition_counts(admin, cluster.topics.all)
    assert counts == dict.fromkeys(cluster.topics.all, 2)

    decode = ActionDecoder().decode
    repeats = [
        {"key": key, "value": value, "partition": number}
        for number, partition in enumerate(release["topics"]["actions"])
        for _, timestamp, key, value, headers in partition["records"]
        if not headers and decode(value, timestamp).id
    ]
    cluster.produce(repeats)
    check()
    assert duplicates() == len(repeats) > 500


def test_doctor_and_backup_work_before_the_first_new_worker_and_change_nothing(
    release, cluster, tmp_path
):
    settings, file = cluster.settings, tmp_path / "before.backup"
    load(settings, release["topics"])
    checks = check_cluster(settings)[0]
    found = {(each.name, each.status) for each in checks}
    assert {("topics", "warning"), ("acls", "ok"), ("state", "ok")} <= found
    assert [each.name for each in checks if each.status == "failed"] == ["workers"]
    back_up(settings, file)
    with admin_client(settings) as admin:
        assert partition_counts(admin, cluster.topics.added) == {}

    moved_to = replace(settings, prefix=f"{settings.prefix}-new")
    counts = restore(moved_to, file, 3).counts
    stored_agents = [keys_of("agent", stored(p)) for p in release["topics"]["agents-changelog"]]
    assert counts["agent"] == sum(map(len, stored_agents)) and counts["unstored"] > 20


def test_a_worker_takes_the_place_of_a_killed_one_that_was_assigned_changelogs(cluster):
    settings, topics = cluster.settings, cluster.topics

    class Faust(RoundRobinPartitionAssignor):
        name = "faust"

    async def join_and_vanish():
        async with AIOKafkaConsumer(
            *(topics.actions, topics.agent_changelog),
            bootstrap_servers=settings.broker,
            group_id=topics.group,
            group_instance_id="same",  # So it does not leave as it stops.
            session_timeout_ms=60_000,
            partition_assignment_strategy=[Faust],
        ) as consumer:
            assert topics.agent_changelog in {tp.topic for tp in consumer.assignment()}

    ensure_topics(settings)
    asyncio.run(join_and_vanish())
    worker = cluster.worker(worker_id="same")
    assert len(worker.partitions()) == settings.partitions
    assert "engine stopped" not in worker.log()
