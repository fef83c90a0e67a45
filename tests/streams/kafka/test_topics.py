from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from kafka import OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.streams.errors import Failure, Obstacle
from fleetpulse.streams.kafka.connection import admin_client
from fleetpulse.streams.kafka.reading import committed_consumer
from fleetpulse.streams.kafka.topic_configs import read_configs
from fleetpulse.streams.kafka.topics import Topics, ensure_topics
from fleetpulse.streams.tools.doctor.topics import check_topics
from tests.support.obstacles import configure, delete, findings


def counts(settings: Settings) -> dict[str, int]:
    with admin_client(settings) as admin:
        return {
            topic["name"].removeprefix(f"{settings.prefix}."): len(topic["partitions"])
            for topic in admin.describe_topics()
            if topic["name"].startswith(settings.prefix)
        }


def create(settings: Settings, partitions: dict[str, int]) -> None:
    topics = {f"{settings.prefix}.{name}": {"num_partitions": n} for name, n in partitions.items()}
    with admin_client(settings) as admin:
        admin.create_topics(topics, wait_for_metadata=True)


def test_creates_every_topic_and_compacts_only_the_tables(settings: Settings) -> None:
    assert ensure_topics(settings) == 4
    public = ["actions", "transitions", "dormancy", "dead-letters"]
    internal = ["tenant-feed", "agents-changelog", "tenants-changelog"]
    internal += ["span-feed", "traces-changelog", "mutes", "notifications"]
    assert counts(settings) == dict.fromkeys(public + internal, 4)

    topics = Topics(settings.prefix)
    with admin_client(settings) as admin:
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in topics.all]
        configs = admin.describe_configs(resources, config_filter="all")["topic"]
    compacted = {name for name in configs if configs[name]["cleanup.policy"]["value"] == "compact"}
    assert compacted == {*topics.changelogs, topics.mutes, topics.notifications}


def test_an_existing_actions_topic_beats_the_setting(settings: Settings) -> None:
    create(settings, {"actions": 2})
    assert ensure_topics(settings) == 2
    assert set(counts(settings).values()) == {2}


def test_unequal_counts_fail_before_anything_is_created(settings: Settings) -> None:
    existing = {"actions": 3, "agents-changelog": 2}
    create(settings, existing)
    with pytest.raises(Failure, match=r"actions has 3 partitions but .*agents-changelog has 2"):
        ensure_topics(settings)
    assert counts(settings) == existing


def test_racers_with_different_settings_agree(settings: Settings) -> None:
    with ThreadPoolExecutor(4) as pool:
        answers = set(pool.map(ensure_topics, [replace(settings, partitions=n) for n in (1, 2, 3)]))
    assert len(answers) == 1
    assert set(counts(settings).values()) == answers


def test_more_replicas_than_brokers(settings: Settings) -> None:
    with pytest.raises(Failure, match=r"Could not create the topic .*replication factor"):
        ensure_topics(replace(settings, replication=3))


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_a_changelog_that_would_expire_is_refused(settings: Settings, policy: str) -> None:
    changelog = Topics(settings.prefix).tenant_changelog
    ensure_topics(settings)
    configure(settings, changelog, {"cleanup.policy": policy})
    with pytest.raises(Obstacle, match=f"{changelog} has cleanup.policy={policy}.*=compact on"):
        ensure_topics(settings)
    configure(settings, changelog, {"retention.ms": "-1"})
    assert ensure_topics(settings) == 4


def commit_offsets(settings: Settings, *topics: str) -> None:
    with closing(committed_consumer(settings, group_id=Topics(settings.prefix).group)) as consumer:
        consumer.commit({TopicPartition(name, 0): OffsetAndMetadata(5, "", -1) for name in topics})


def test_a_deleted_changelog_is_refused_until_the_group_is_deleted(
    settings: Settings, caplog: pytest.LogCaptureFixture
) -> None:
    topics = Topics(settings.prefix)
    ensure_topics(settings)
    commit_offsets(settings, topics.actions)
    delete(settings, topics.agent_changelog)
    words = f"The state in {topics.agent_changelog} was deleted"
    with pytest.raises(Failure, match=f"{words}.*delete the consumer group {topics.group}"):
        ensure_topics(settings)
    assert words in findings(settings)["topics"]
    assert "agents-changelog" not in counts(settings)

    with admin_client(settings) as admin:
        admin.delete_groups([topics.group])
    ensure_topics(settings)
    assert caplog.messages == [f"Created the missing {topics.agent_changelog}."]


def test_the_release_without_a_trace_stage_gets_its_topics(settings: Settings) -> None:
    topics = Topics(settings.prefix)
    ensure_topics(settings)
    delete(settings, topics.span_feed, topics.trace_changelog)
    commit_offsets(settings, topics.actions, topics.tenant_feed)
    assert ensure_topics(settings) == 4
    assert len(counts(settings)) == len(topics.all)


def test_events_are_kept_for_the_history_and_doctor_warns_if_not(settings: Settings) -> None:
    topics = Topics(settings.prefix)
    ensure_topics(settings)
    with admin_client(settings) as admin:
        kept = {
            name: each["retention.ms"] for name, each in read_configs(admin, topics.all).items()
        }
    assert {name for name in kept if kept[name] == str(90 * DAY_MS)} == set(topics.events)

    configure(settings, topics.dormancy, {"retention.ms": str(7 * DAY_MS)})
    configure(settings, topics.transitions, {"retention.ms": "-1", "cleanup.policy": "compact"})
    configure(settings, topics.mutes, {"cleanup.policy": "delete"})
    configure(settings, topics.notifications, {"retention.ms": "-1", "cleanup.policy": "delete"})
    with admin_client(settings) as admin:
        checks = check_topics(admin, topics, brokers=1)
    expected = [
        f"{topics.mutes} has cleanup.policy=delete, so retention will delete",
        f"{topics.notifications} has cleanup.policy=delete and no retention limit",
        f"{topics.dormancy} is kept for 7 days, so a history",
        f"Compaction is on for {topics.transitions},",
    ]
    for check, words in zip(checks, expected, strict=True):
        assert check.status == "warning" and check.found.startswith(words)
    assert f"retention.ms={90 * DAY_MS}" in checks[2].advice
