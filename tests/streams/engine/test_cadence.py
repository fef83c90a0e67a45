import pytest

from fleetpulse.streams.engine.cadence import Cadence


@pytest.mark.parametrize(("period", "shortest"), [(1, 30), (10, 30), (29, 30), (100, 3.75)])
def test_checkpoints_come_sooner_only_where_that_costs_no_more_writes(period, shortest):
    """10,000 agents, each of which acts once in `period` seconds."""
    agents, cadence, now, waits = [object() for _ in range(10_000)], Cadence(30), 0, [30]
    for _ in range(40):
        start, now = now, now + waits[-1]
        turns = range(round(start / period * len(agents)), round(now / period * len(agents)))
        waits.append(cadence.after([agents[n % len(agents)] for n in turns[: len(agents)]], now))
    assert min(waits) == waits[-1] == shortest
