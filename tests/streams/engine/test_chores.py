"""Whose long work comes when."""

import asyncio
from collections import Counter

from fleetpulse.streams.engine.chores import Chores
from fleetpulse.streams.engine.turns import Foreground


class Endless:
    """A partition that always has more of everything."""

    def __init__(self, name, done, caught_up=True):
        self.name, self._done, self.caught_up = name, done, caught_up

    def _do(self, what):
        self._done[what, self.name] += 1
        return True

    def resume(self):
        return self._do("deadlines")

    def step(self):
        return self._do("checkpoint")

    def tidy(self):
        return self.caught_up and self._do("tidying")


def run(caught_up=(True, True, True), after_takeover=100.0, knows_the_time=True):
    done, now = Counter(), [0.0]
    parts = {name: Endless(name, done, each) for name, each in zip("abc", caught_up, strict=True)}

    async def main():
        chores = Chores(lambda: parts, Foreground(), lambda: now[0])
        chores.note_takeover()
        now[0] = after_takeover
        task = asyncio.create_task(chores.run(lambda: knows_the_time, lambda: True))
        while done.total() < 30:
            await asyncio.sleep(0)
        task.cancel()

    asyncio.run(main())
    return set(done)


def test_no_partition_s_endless_work_keeps_another_waiting():
    assert run() >= {(what, name) for what in ("deadlines", "checkpoint") for name in "abc"}


def test_a_takeover_s_backlog_comes_before_checkpoints_but_not_for_ever():
    behind = (True, True, False)
    assert "checkpoint" not in {what for what, _ in run(behind, after_takeover=1)}
    assert ("deadlines", "a") in run(behind, after_takeover=1)
    assert ("checkpoint", "a") in run(after_takeover=1)
    assert ("checkpoint", "c") in run(behind)


def test_nothing_is_judged_by_a_clock_that_is_in_doubt():
    assert {what for what, _ in run(knows_the_time=False)} == {"checkpoint"}
