from random import Random

import pytest
from msgspec import msgpack

from fleetpulse.scorers.core.ids import DISPATCH_DAYS, RECENT_IDS, IdMemory, StoredPool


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
        assert memory.admit(f"id-{number}", day, lasting)
        if lasting:
            dispatches[f"id-{number}"] = day
        else:
            recent.append(f"id-{number}")
        if recent:
            assert not memory.admit(recent[-min(len(recent), RECENT_IDS)], day, lasting)
        if number % 500 == 0:
            alive = [name for name, came in dispatches.items() if day - came <= DISPATCH_DAYS]
            assert not any(memory.admit(name, day, False) for name in alive)
            assert memory.dispatch_count <= len(alive)


def test_what_is_stored_does_not_grow():
    memory, pages = IdMemory(), {}
    for number in range(20_000):
        memory.admit(str(number), 20_000, lasting=False)
    memory = reloaded(memory, pages)
    assert len(pages) == 16
    assert memory.admit("0", 20_000, lasting=False)


def test_a_page_that_format_1_left_over_half_full_is_still_turned():
    memory = IdMemory((StoredPool(filling=bytes(100 * 8)), StoredPool()))
    assert memory.admit("a", 0, lasting=False)
    assert [len(page) for _, page in memory.changed_pages()] == [101 * 8]


def test_a_dispatch_is_forgotten_after_90_days():
    memory = IdMemory()
    assert [memory.admit("a", day, lasting=True) for day in (100, 190, 191)] == [True, False, True]


def test_many_dispatches_are_all_kept_and_leave_day_by_day():
    memory, pages = IdMemory(), {}
    assert all(memory.admit(str(n), 100 + n // 10_000, lasting=True) for n in range(30_000))
    memory = reloaded(memory, pages)
    forgotten = [n for n in range(30_000) if memory.admit(str(n), 191, lasting=False)]
    assert forgotten == list(range(10_000))
    assert memory.dispatch_count == 20_000
