"""Whether there are workers, and whether they keep up."""

import time
from typing import Any

from fleetpulse.schemas.times import SECOND_MS, format_duration
from fleetpulse.scorers.core.words import counted
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.topics import Topics, has_group
from fleetpulse.streams.reports.figures import some
from fleetpulse.streams.tools.doctor.check import Check
from fleetpulse.streams.tools.doctor.records import Records

_WATCH_SECONDS = 3
_STALLED_SECONDS = 60
_COUNTED_OFFSETS = 1000


def check_workers(admin: Any, topics: Topics) -> Check:
    known = has_group(admin, topics.group)
    group = admin.describe_groups([topics.group])[topics.group] if known else {"members": []}
    names = sorted(each["group_instance_id"] or each["member_id"] for each in group["members"])
    if not names:
        found = f"No worker is in the group {topics.group}, so nothing is being scored."
        advice = "Start `fleetpulse worker`. If one runs, check its prefix and this user's ACLs."
        return Check("workers", "failed", found, advice)
    found = f"{counted(len(names), 'worker')} in {topics.group}: {some(names)}."
    if group["group_state"] == "Stable":
        return Check("workers", "ok", found)
    advice = "If this lasts a minute, look for a worker that keeps restarting."
    return Check("workers", "warning", f"{found} The group is rebalancing.", advice)


def check_lag(admin: Any, records: Records, topics: Topics) -> Check:
    """A busy topic always has some lag, so this asks whether workers soon reach the end offsets."""
    held = records.offsets(*topics.inputs)

    def unapplied() -> dict[Any, range]:
        done = admin.list_group_offsets({topics.group: list(held)})[topics.group]
        return {each: range(max(done[each].offset, r.start), r.stop) for each, r in held.items()}

    at_first = left = unapplied()
    deadline = time.monotonic() + _WATCH_SECONDS
    while any(left.values()) and time.monotonic() < deadline:
        time.sleep(0.2)
        left = unapplied()

    # Markers and aborted records take up offsets too, so only reading tells what really waits.
    waiting = records.read({each: offsets[:_COUNTED_OFFSETS] for each, offsets in left.items()})
    uncounted = sum(len(offsets[_COUNTED_OFFSETS:]) for offsets in left.values())
    if not (waiting or uncounted):
        return Check("lag", "ok", "The workers have applied all that was sent.")

    ages = {}
    for record in reversed(waiting):
        ages[record.topic, record.partition] = (now_ms() - record.timestamp) / SECOND_MS
    found = (
        f"{'About ' if uncounted else ''}{counted(len(waiting) + uncounted, 'record')} waiting, "
        f"the oldest for {format_duration(max([0, *ages.values()]))}."
    )
    if stalled := [
        f"{topic}[{number}]"
        for (topic, number), age in sorted(ages.items())
        if age > _STALLED_SECONDS and left[topic, number] == at_first[topic, number]
    ]:
        return Check(
            "lag",
            "failed",
            f"{found} Nothing moves in {some(stalled)}.",
            "Read the workers' logs. One that is loading state will go on; restart a frozen one.",
        )
    advice = "Ask again in a minute. If it has grown, add workers, up to one a partition."
    return Check("lag", "warning", found, advice)
