from random import Random

from fleetpulse.scorers.core.timers import Timers


def test_each_key_goes_off_once_at_the_earliest_time_it_was_given() -> None:
    rng, timers, earliest = Random(1), Timers[int](), {}
    for now in range(0, 5000, 500):
        for slack in range(1000, 0, -2):  # ever earlier, so that the heap is compacted
            key, time = rng.randrange(20), now + slack + rng.randrange(20) ** 2 * 3
            timers.set(key, time)
            earliest[key] = min(time, earliest.get(key, time))
        due = sorted((time, key) for key, time in earliest.items() if time <= now + 60)
        assert list(timers.pop(now + 60)) == due != []
        for _, key in due:
            del earliest[key]
