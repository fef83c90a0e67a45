"""What has been taken for silence and is none. In each case a true silence is still reported."""

import asyncio

import pytest

from fleetpulse.schemas.actions import Feedback, Heartbeat, Status, ToolCall
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS
from fleetpulse.scorers.replay import replay
from tests.simulation.senders import Http, Keyed, Unkeyed
from tests.simulation.world import World
from tests.support.parity import replayable

LIMIT, PERIOD = 20, 4


@pytest.fixture
def world():
    return World(silence_seconds=LIMIT, grace_seconds=10, partitions=3)


def play(world, sender, *events, seconds=100, late=1.5):
    """An agent beats for so long, and then dies. Events are a second, a call and its arguments.

    That must be its only dormancy, on time.
    """

    async def main():
        world.start()
        for second, call, *arguments in events:
            world.loop.outside(second, call, *arguments)
        for _ in range(seconds // PERIOD):
            await asyncio.sleep(PERIOD)
            sender.send(Heartbeat(time=sender.now_ms(), agent="a"))
        died = world.broker.now_ms()
        await asyncio.sleep(3 * LIMIT)
        return died

    died = world.run(main())
    events = world.transitions("agent.dormant", "agent.resumed")
    assert [(e.type, e.time - sender.skew_ms - died) for e in events] == [
        ("agent.dormant", LIMIT * 1000)
    ]
    assert LIMIT - 1 < (events[0].emitted - died) / 1000 < LIMIT + late
    assert world.dead_letters() == []


def strike(world, fault, seconds):
    getattr(world, fault)(world.workers[0], seconds)


@pytest.mark.parametrize("fault", ["crash", "freeze", "outage", "cut_off"])
@pytest.mark.parametrize("path", [Http, Unkeyed, Keyed])
def test_a_fault_that_outlasts_the_limit(world, path, fault):
    play(world, path(world), (21, strike, world, fault, 2 * LIMIT), late=4)


class Forgetful(Keyed):
    def _deliver(self, action):
        return super()._deliver(action) or True


def test_a_producer_that_drops_what_the_broker_does_not_take(world):
    play(world, Forgetful(world), (21, strike, world, "outage", 2 * LIMIT))


def test_a_worker_that_starts_during_that_outage(world):
    events = (21, strike, world, "outage", 2 * LIMIT), (22, strike, world, "crash", 5)
    play(world, Forgetful(world), *events)


@pytest.mark.parametrize("start", [20.1, 20.3, 20.5, 20.7, 20.9])
def test_blips_that_add_up_to_the_limit_for_an_agent_that_posts(start):
    world = World(silence_seconds=LIMIT, grace_seconds=2)
    blips = [(start + 3 * n, strike, world, "cut_off", 2.7) for n in range(9)]
    play(world, Http(world), *blips)


def test_a_flaky_link_does_not_hold_a_page_back(world):
    blips = [(second, strike, world, "cut_off", 3.6) for second in range(3, 160, 9)]
    play(world, Keyed(world), *blips, late=10)


def feedback(sender):
    sender.send(Feedback(time=sender.now_ms(), agent="a", sentiment="positive"))


def test_feedback_from_a_fast_clock(world):
    play(world, Keyed(world), (30, feedback, Keyed(world, 2 * MINUTE_MS)))


def test_feedback_that_overtakes_buffered_heartbeats(world):
    def come_back():
        world.broker.up = True
        feedback(Keyed(world))

    sender = Keyed(world)
    sender.retry_seconds = 7
    play(world, sender, (21, setattr, world.broker, "up", False), (60, come_back))


@pytest.mark.parametrize("path", [Keyed, Http, Unkeyed])
@pytest.mark.parametrize("skew_ms", [-MINUTE_MS, MINUTE_MS, -5 * HOUR_MS])
def test_a_sender_whose_clock_is_off(world, path, skew_ms):
    if skew_ms < -HOUR_MS:  # Its actions look like an import, which has a grace of its own.
        world = World(silence_seconds=LIMIT, import_grace_seconds=LIMIT, partitions=3)
    play(world, path(world, skew_ms), late=4)


def test_a_fast_clock_that_is_first_seen_in_a_backlog_keeps_its_silence(world):
    sender = Keyed(world, MINUTE_MS)

    async def main():
        world.loop.outside(LIMIT, world.start)
        for pause in (LIMIT + 4, 1, 1):
            sender.send(Heartbeat(time=sender.now_ms(), agent="a"))
            await asyncio.sleep(pause)

    world.run(main())
    assert {each.type for each in world.transitions()} == {"agent.dormant", "agent.resumed"}


@pytest.mark.parametrize("minutes", [35, -15])
@pytest.mark.parametrize("second", [0, 30])
def test_a_worker_whose_clock_is_off(world, minutes, second, caplog):
    step = second, setattr, world.machines[0], "clock_error_ms", minutes * MINUTE_MS
    play(world, Keyed(world), step)
    side = "ahead of" if minutes > 0 else "behind"
    assert caplog.text.count(f"clock is {abs(minutes)} min {side} the broker's") == 1


def test_a_sleep_of_the_whole_machine(world):
    """Its worker, broker and agents all wake to a later time, though no timer has run."""
    play(world, Keyed(world), (30, setattr, world.broker, "slept_ms", HOUR_MS))


def test_a_stop_that_is_stamped_before_the_heartbeat_that_it_follows(world):
    async def main():
        world.start()
        sender = Keyed(world)
        for agent in ("done", "dead"):
            sender.send(Heartbeat(time=sender.now_ms(), agent=agent))
        sender.send(Status(time=sender.now_ms() - 50, agent="done", state="idle"))
        await asyncio.sleep(2 * LIMIT)

    world.run(main())
    assert [each.agent for each in world.transitions("agent.dormant")] == ["dead"]


@pytest.mark.parametrize("path", [Keyed, Http, Unkeyed])
def test_an_import_keeps_its_own_silences_through_faults(world, path):
    sender, start = path(world), world.broker.now_ms() - 30 * DAY_MS
    times = [start + hour * HOUR_MS + second * 1000 for hour in range(5) for second in range(9)]
    actions = [ToolCall(time=time, agent="a", tool="search", outcome="ok") for time in times]
    actions.append(Status(time=times[-1] + 1, agent="a", state="idle"))

    async def main():
        world.start()
        for number, action in enumerate(actions):
            await asyncio.sleep(0.2)
            sender.send(action)
            if number in (8, 26):
                strike(world, "outage" if number == 8 else "crash", 2)
        await asyncio.sleep(2 * LIMIT)

    world.run(main())
    expected = replayable(replay(actions, world.settings).transitions)
    assert len(expected) == 8
    assert replayable(world.transitions()) == expected
