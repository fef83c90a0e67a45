"""How far other clocks are from this machine's.

Redis and a worker report their time. Other clocks are known only from record timestamps: one in
the future proves a fast clock, while one in the past may just be an old record.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from fleetpulse.schemas.actions import AgentAction
from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.times import MAX_TIME_MS, SECOND_MS, format_duration
from fleetpulse.scorers.core.words import counted, listed
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.reports.figures import some
from fleetpulse.streams.tools.doctor.check import Check, Skew
from fleetpulse.streams.tools.doctor.records import Records

_TOLERANCE_SECONDS = 5
_OFFSETS = 100
_LOG_APPEND_TIME = 1
_UNKNOWN = "Kafka does not tell its time, and a slow sender looks like a late one."


def stamps(records: Records, topics: Topics) -> list[Skew]:
    """How far ahead each of the newest records was stamped, and by whom."""
    held = records.offsets(topics.actions, *topics.events)
    newest = records.read({partition: offsets[-_OFFSETS:] for partition, offsets in held.items()})
    read_ms, decoder = now_ms(), ActionDecoder()
    found = []
    for record in newest:
        writer, ahead_ms = "a worker", record.timestamp - read_ms
        if record.topic == topics.actions:
            writer = "a producer"
            if claim := _claim(record, decoder):
                writer, action_time = claim
                found.append(Skew(writer, (action_time - record.timestamp) / SECOND_MS))
        if record.timestamp_type == _LOG_APPEND_TIME:
            writer = "the broker"
        found.append(Skew(writer, ahead_ms / SECOND_MS))
    return found


def check_clocks(reported: Sequence[Skew], stamped: Sequence[Skew]) -> Check:
    if not (reported or stamped):
        return Check("clocks", "skipped", "There is no other clock or record to compare with.")
    if wrong := list(_wrong(reported, stamped)):
        return Check(
            "clocks",
            "warning",
            f"Out of step: {some(wrong)}. {_UNKNOWN}",
            "Run NTP on each machine, this one too. If a sender is whole hours out, "
            "check the time zone of its `time` field.",
        )
    sentences = []
    if reported:
        whom = listed(skew.whose for skew in reported)
        sentences.append(f"This machine is within {_TOLERANCE_SECONDS} s of {whom}.")
    if stamped:
        sentences.append(f"None of {counted(len(stamped), 'recent stamp')} is in the future.")
    return Check("clocks", "ok", " ".join([*sentences, _UNKNOWN]))


def _claim(record: Any, decoder: ActionDecoder) -> tuple[str, int] | None:
    """Who sent an action, and the time that it states, even one that a worker would refuse."""
    try:
        action = decoder.decode(record.value, MAX_TIME_MS)
    except Refused:
        return None
    agent = f"/{action.agent}" if isinstance(action, AgentAction) else ""
    stated = record.timestamp if action.time == MAX_TIME_MS else action.time
    return f"the sender of {action.tenant}{agent}", stated


def _wrong(reported: Sequence[Skew], stamped: Sequence[Skew]) -> Iterator[str]:
    for whose, ahead in reported:
        if abs(ahead) > _TOLERANCE_SECONDS:
            way = "ahead" if ahead > 0 else "behind"
            yield f"{whose} is {format_duration(round(abs(ahead)))} {way}"
    named = set()
    for whose, ahead in sorted(stamped, key=lambda skew: -skew.ahead_seconds):
        if ahead > _TOLERANCE_SECONDS and whose not in named:
            named.add(whose)
            yield f"{whose} is at least {format_duration(round(ahead))} ahead"
