from random import Random

import pytest
from msgspec import msgpack

from fleetpulse.scorers.core.days import DayCounts


@pytest.mark.parametrize("seed", range(4))
def test_windows_equal_a_plain_count(seed: int) -> None:
    rng, counts, added, today = Random(seed), DayCounts(2), [], 1000
    for _ in range(200):
        today += rng.choices((0, 1, 30, 91, 400), (60, 35, 3, 1, 1))[0]
        entry = (today - rng.choice((0, 0, 0, 1, 29, 89, 90, 92, 200)), rng.randrange(2))
        counts.add(*entry)
        added.append(entry)
        for end in (today - 1, today, today + 45):
            for days in (1, 30, 90):
                closed = [column for day, column in added if 0 <= end - day < days]
                assert counts.totals(end, days) == [closed.count(0), closed.count(1)]
                ahead = [column for day, column in added if end - day < days]
                assert counts.window(end, days) == [ahead.count(0), ahead.count(1)]


def test_a_count_that_outgrows_a_byte_is_kept_and_stored_whole() -> None:
    counts = DayCounts(2)
    counts.add(9, 1, 7)
    for _ in range(300):
        counts = msgpack.decode(msgpack.encode(counts), type=DayCounts)
        counts.add(10)
    counts.add(11, 1, 10**12)
    assert counts.totals(11, 3) == [300, 10**12 + 7]


def test_years_of_days_take_no_more_room_than_months() -> None:
    counts = DayCounts(1)
    for day in range(2000):
        counts.add(day)
    assert len(counts.cells) < 100
