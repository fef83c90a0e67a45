"""Creating topics, within what a cluster's policy allows."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from kafka import errors

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, format_duration
from fleetpulse.streams.errors import Obstacle, inert
from fleetpulse.streams.kafka.connection import broker_count
from fleetpulse.streams.kafka.topic_configs import (
    HISTORY_MS,
    MESSAGE_BYTES,
    retention_ms,
    takes_our_records,
    values_of,
)

log = logging.getLogger("fleetpulse.topics")

_Config = Mapping[str, object]
_Answer = dict[str, Any]

_BROKER_TIME = {"message.timestamp.type": "LogAppendTime"}  # so that a commit tells that time
# A worker runs without any of these, so each is tried in turn until a policy accepts one. Only
# closed segments are compacted, and small ones keep a restart short.
_CHANGELOG_CHOICES: tuple[_Config, ...] = (
    {
        **_BROKER_TIME,
        "segment.bytes": 8 * 2**20,
        "segment.ms": 10 * MINUTE_MS,
        "min.cleanable.dirty.ratio": 0.3,
    },
    {**_BROKER_TIME, "segment.bytes": 50 * 2**20, "segment.ms": 4 * HOUR_MS},  # Confluent Cloud
    _BROKER_TIME,
    {},
)
_EVENT_RETENTIONS = (HISTORY_MS, 30 * DAY_MS)
_CONFIG_REFUSED = (errors.PolicyViolationError, errors.InvalidConfigurationError)
_THERE = (errors.NoError, errors.TopicAlreadyExistsError)


def create_topics(
    admin: Any,
    settings: Settings,
    names: Sequence[str],
    partitions: int,
    changelogs: bool = False,
    events: bool = False,
) -> list[str]:
    """Wait for their leaders, and return those that no other process has created first."""
    if not names:
        return []
    replication = settings.replication or min(3, broker_count(admin))

    def request(config: _Config, validate_only: bool = False) -> list[_Answer]:
        topic = {
            "num_partitions": partitions,
            "replication_factor": replication,
            "configs": {name: str(value) for name, value in config.items()},
        }
        topics = dict.fromkeys(names, topic)
        answer = admin.create_topics(topics, raise_errors=False, validate_only=validate_only)
        return sorted(answer["topics"], key=lambda each: each["name"])

    needed: dict[str, object] = {"cleanup.policy": "compact"} if changelogs else {}
    if replication >= 3:
        needed["min.insync.replicas"] = 2
    # A dry run tells the broker's defaults. A limit that is higher than ours is left as it is.
    dry_run = request(needed, validate_only=True)
    defaults = [values_of(each.get("configs") or {}) for each in dry_run]
    if not all(map(takes_our_records, defaults)):
        needed["max.message.bytes"] = MESSAGE_BYTES
    choices: Sequence[_Config] = ({},)
    if changelogs:
        choices = _CHANGELOG_CHOICES
    elif events:
        usual = min(retention_ms(each) or 0 for each in defaults)
        choices = [*({"retention.ms": ms} for ms in _EVENT_RETENTIONS if ms > usual), {}]

    created: list[str] = []
    refusal: _Answer | None = None
    for choice in choices:
        answers = request({**needed, **choice})
        created += [each["name"] for each in answers if _error(each) is errors.NoError]
        refused = [each for each in answers if _error(each) not in _THERE]
        if not refused:
            if refusal and created and events:
                log.warning(
                    "The cluster refused to keep transitions for %s (%s), so %s have %s. A "
                    "worker that rebuilds its history gets no more than that.",
                    *(format_duration(HISTORY_MS / SECOND_MS), _reason(refusal)),
                    *(", ".join(created), _written(choice) or "its default retention"),
                )
            elif refusal and created:
                log.warning(
                    "The cluster refused the changelogs' usual configuration (%s), so they have "
                    "%s. A restart may take longer.",
                    *(_reason(refusal), _written({**needed, **choice})),
                )
            admin.wait_for_topics(names)
            return created
        refusal = refusal or refused[0]
        if _error(refused[0]) not in _CONFIG_REFUSED:
            break
    raise _obstacle(refused[0], {"partitions": partitions, **needed})


def _obstacle(answer: _Answer, needed: _Config) -> Obstacle:
    fix = f"have the cluster allow it, or create it yourself with {_written(needed)}"
    if _error(answer) is errors.TopicAuthorizationFailedError:
        fix = f"grant this user Create on it, or create it yourself with {_written(needed)}"
    elif _error(answer) is errors.InvalidReplicationFactorError:
        fix = "start more brokers, or lower the setting replication"
    return Obstacle(f"Could not create the topic {answer['name']} ({_reason(answer)})", fix)


def _error(answer: _Answer) -> Any:
    return errors.for_code(answer["error_code"])


def _reason(answer: _Answer) -> str:
    return inert(answer["error_message"] or _error(answer).__name__)


def _written(config: _Config) -> str:
    return ", ".join(f"{name}={value}" for name, value in config.items())
