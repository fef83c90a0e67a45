from random import Random

import pytest
from msgspec import msgpack

from fleetpulse.schemas.actions import Dispatch, Heartbeat
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS
from fleetpulse.scorers.core.ids import DISPATCH_DAYS, RECENT_IDS, IdMemory, StoredPool
from fleetpulse.scorers.model import NEVER
from tests.support.actions import DEFAULTS, T0

NO_BURSTS = ScoringSettings(id_retry_seconds=0)


def admit(memory, name, day, lasting):
    fields = {"id": name, "time": day * DAY_MS, "agent": "a"}
    action = Dispatch(outcome="clean", **fields) if lasting else Heartbeat(**fields)
    return memory.admit(action, action.time, NO_BURSTS)


def new_of(memory, names, now, time=None, settings=DEFAULTS):
    """How many of them are taken for new."""
    actions = (Heartbeat(id=str(name), time=time or now, agent="a") for name in names)
    return sum(memory.admit(action, now, settings) for action in actions)


def go_on(memory, start, seconds, rate=3, slowdown=1):
    """Other actions, which the worker may take `slowdown` times as long over."""
    for second in range(1, seconds + 1):
        names = [f"{start}-{second}-{n}" for n in range(rate)]
        passed = second * SECOND_MS
        assert new_of(memory, names, start + slowdown * passed, start + passed) == rate
    return start + slowdown * seconds * SECOND_MS


def held(memory, pages):
    """The ids in its stored pages."""
    reloaded(memory, pages)
    return sum(map(len, pages.values())) // 8


def reloaded(memory, pages):
    for name, page in memory.changed_pages():
        pages.pop(name, None) if page is None else pages.update({name: page})
    stored = msgpack.decode(msgpack.encode(memory.stored()), type=tuple[StoredPool, StoredPool])
    return IdMemory(stored, pages)


@pytest.mark.parametrize("seed", range(5))
def test_it_remembers_what_it_promises_and_nothing_it_never_saw(seed):
    rng, memory, pages, day = Random(seed), IdMemory(), {}, 20_000
    recent, dispatches = [], {}
    for number in range(12_000):
        if rng.random() < 0.01:
            day += rng.choice([1] * 30 + [20, 89, 300])
        if rng.random() < 0.002:
            memory = reloaded(memory, pages)
        lasting = rng.random() < 0.3
        assert admit(memory, f"id-{number}", day, lasting)
        if lasting:
            dispatches[f"id-{number}"] = day
        else:
            recent.append(f"id-{number}")
        if recent:
            assert not admit(memory, recent[-min(len(recent), RECENT_IDS)], day, lasting)
        if number % 500 == 0:
            alive = [name for name, came in dispatches.items() if day - came <= DISPATCH_DAYS]
            assert not any(admit(memory, name, day, False) for name in alive)
            assert memory.dispatch_count <= len(alive)


def test_what_is_stored_does_not_grow():
    memory, pages = IdMemory(), {}
    for number in range(20_000):
        admit(memory, str(number), 20_000, lasting=False)
    memory = reloaded(memory, pages)
    assert len(pages) == 16
    assert admit(memory, "0", 20_000, lasting=False)


def test_a_page_that_format_1_left_over_half_full_is_still_turned():
    memory = IdMemory((StoredPool(filling=bytes(100 * 8)), StoredPool()))
    assert admit(memory, "a", 0, lasting=False)
    assert [len(page) for _, page in memory.changed_pages()] == [101 * 8]


def test_a_dispatch_is_forgotten_after_90_days():
    memory = IdMemory()
    assert [admit(memory, "a", day, lasting=True) for day in (100, 190, 191)] == [True, False, True]


def test_many_dispatches_are_all_kept_and_leave_day_by_day():
    memory, pages = IdMemory(), {}
    assert all(admit(memory, str(n), 100 + n // 10_000, lasting=True) for n in range(30_000))
    memory = reloaded(memory, pages)
    forgotten = [n for n in range(30_000) if admit(memory, str(n), 191, lasting=False)]
    assert forgotten == list(range(10_000))
    assert memory.dispatch_count == 20_000


def test_a_burst_is_kept_for_the_stated_time_and_then_let_go():
    memory, pages = IdMemory(), {}
    new_of(memory, range(5000), T0)
    now = go_on(memory, T0, 299)
    assert new_of(reloaded(memory, pages), range(5000), now) == 0
    go_on(memory, now, 60)
    assert held(memory, pages) == RECENT_IDS
    assert memory.burst_ends_at(DEFAULTS) == NEVER


@pytest.mark.parametrize("rate", [3, 10, 40])
def test_a_steady_agent_keeps_the_last_ids_or_those_of_the_stated_time(rate):
    memory = IdMemory()
    now = go_on(memory, T0, 700, rate)
    assert (memory.burst_ends_at(DEFAULTS) == NEVER) == (rate == 3)
    assert new_of(memory, [f"{T0}-400-0"], now) == 0
    assert new_of(memory, [f"{T0}-330-0"], now) == 1


def test_a_sender_that_keeps_trying_is_covered_for_as_long_as_it_does():
    memory, now = IdMemory(), T0
    new_of(memory, range(2000), now)
    for _ in range(5):
        now = go_on(memory, now, 240)
        assert new_of(memory, range(2000), now) == 0


@pytest.mark.parametrize("jump", [-HOUR_MS, HOUR_MS, 30 * DAY_MS])
def test_time_without_a_worker_or_a_broker_does_not_count(jump):
    memory = IdMemory()
    new_of(memory, range(2000), T0)
    memory = reloaded(memory, {})
    assert new_of(memory, range(2000), go_on(memory, T0 + jump, 200)) == 0


def test_time_that_a_worker_spends_behind_does_not_count():
    memory = IdMemory()
    new_of(memory, range(2000), T0)
    assert new_of(memory, range(2000), go_on(memory, T0, 200, slowdown=20)) == 0


def test_past_the_cap_the_first_of_a_burst_are_kept_and_the_rest_counted():
    memory, settings = IdMemory(), ScoringSettings(max_burst_ids=640)
    new_of(memory, range(640 + 320 + RECENT_IDS), T0, settings=settings)
    assert memory.overflow == {"max_burst_ids": 320}
    assert new_of(memory, range(640), T0, settings=settings) == 0


def test_the_burst_of_an_agent_that_then_falls_quiet_can_be_ended():
    memory, pages = IdMemory(), {}
    new_of(memory, range(4096), T0)
    assert held(memory, pages) == 4096
    assert memory.burst_ends_at(DEFAULTS) == T0 + HOUR_MS
    assert memory.burst_ends_at(DEFAULTS, connected_at=T0 + MINUTE_MS) == T0 + 61 * MINUTE_MS
    memory.end_burst()
    new_of(memory, range(5000, 5512), T0)  # The next burst takes one of its slots.
    assert held(memory, pages) == RECENT_IDS + 512
    assert new_of(reloaded(memory, pages), range(3072, 3584), T0) == 0


@pytest.mark.parametrize("seed", range(6))
def test_many_at_once_leave_what_they_would_one_by_one(seed):
    rng, now, count, at_once = Random(seed), T0, 0, 0
    settings = ScoringSettings(max_burst_ids=4000, max_dispatch_ids=rng.choice([300, 100_000]))
    together, apart, pages = IdMemory(), IdMemory(), ({}, {})
    for _ in range(120):
        now += rng.choice([0, 20, 5000, 30_000] * 10 + [DAY_MS, 50 * DAY_MS])
        names = [str(count := count + 1) for _ in range(rng.choice([3, 12, 64, 90, 400]))]
        if rng.random() < 0.3:  # a repeat from this batch, or from any pool
            names.insert(rng.randrange(len(names)), str(count - int(count ** rng.random()) + 1))
        lasting, actions = rng.choice([0, 0.05, 0.6]), []
        for name in names:
            fields = {"id": name if rng.random() < 0.99 else None, "agent": "a"}
            fields["time"] = now - rng.randrange(60_000)
            is_dispatch = rng.random() < lasting
            actions.append(
                Dispatch(outcome="clean", **fields) if is_dispatch else Heartbeat(**fields)
            )

        at_once += (all_new := together.admit_all(actions, now, settings))
        admitted = [all_new or together.admit(each, now, settings) for each in actions]
        assert admitted == [apart.admit(each, now, settings) for each in actions]
        assert (together.stored(), together.overflow) == (apart.stored(), apart.overflow)
        if rng.random() < 0.1:
            together, apart = reloaded(together, pages[0]), reloaded(apart, pages[1])
            assert pages[0] == pages[1]
    assert at_once > 10
