from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from kafka.admin import ConfigResource, ConfigResourceType

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import admin_client
from fleetpulse.streams.kafka.topics import Topics, ensure_topics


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


def test_creates_every_topic_and_compacts_only_the_changelogs(settings: Settings) -> None:
    assert ensure_topics(settings) == 4
    public = ["actions", "transitions", "dormancy", "dead-letters"]
    internal = ["tenant-feed", "agents-changelog", "tenants-changelog"]
    internal += ["span-feed", "traces-changelog"]
    assert counts(settings) == dict.fromkeys(public + internal, 4)

    topics = Topics(settings.prefix)
    with admin_client(settings) as admin:
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in topics.all]
        configs = admin.describe_configs(resources, config_filter="all")["topic"]
    compacted = {name for name in configs if configs[name]["cleanup.policy"]["value"] == "compact"}
    assert compacted == {topics.agent_changelog, topics.tenant_changelog, topics.trace_changelog}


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
