from types import SimpleNamespace

import pytest

from fleetpulse.streams.engine.checkpoint import Source, resume
from fleetpulse.streams.engine.committer import Committer
from fleetpulse.streams.engine.entries import EntryCodec
from fleetpulse.streams.engine.interface import Outbox


def flush_times(each_tick, seconds=40):
    """When a small partition flushes, if `each_tick` is called four times a second."""
    now, times, source = 0.0, [], Source("actions", 0, 1, None, 0)
    timekeeper = SimpleNamespace(clock=SimpleNamespace(seconds=lambda: now))
    processor = SimpleNamespace(flush=lambda: times.append(now) or iter([1]))
    checkpoint = resume(None, source, "changelog")
    committer = Committer(source, checkpoint, EntryCodec("changelog"), Outbox(), timekeeper, 3600)
    while now < seconds:
        each_tick(committer, now)
        committer.begin(0, processor)
        while committer.step():
            pass
        now += 0.25
    return times


@pytest.mark.parametrize(("until", "first"), [(0, 0), (0.25, 1), (6.25, 7)])
def test_a_flush_is_put_off_until_a_second_after_the_rush(until, first):
    def rush(committer, now):
        if now < until:
            committer.flush_later()

    assert flush_times(rush)[:3] == [first, first + 1, first + 2]


def test_a_partition_that_never_catches_up_still_flushes():
    assert flush_times(lambda committer, _: committer.flush_later()) == [15, 30.25]


def test_a_hand_over_does_not_wait_for_the_rush_to_end():
    def leaving(committer, now):
        committer.flush_later()
        committer.wanted |= now == 3

    assert flush_times(leaving)[0] == 3
