from types import SimpleNamespace

import pytest

from fleetpulse.streams.serve.readmodel import throttle


@pytest.mark.parametrize(
    ("load", "urgent", "share"),
    [(1, False, 0.05), (1, True, 0.05), (0.3, False, 0.05), (0.3, True, 0.2), (0, False, 0.2)],
)
def test_more_than_its_share_is_taken_only_when_there_is_cpu_to_spare(
    load, urgent, share, monkeypatch
):
    wall = cpu = worked = 0.0
    clocks = SimpleNamespace(monotonic=lambda: wall, process_time=lambda: cpu)
    monkeypatch.setattr(throttle, "time", clocks)
    throttled = throttle.CpuThrottle(0.05)
    for _ in range(500):
        with throttled.working(urgent):
            wall, cpu, worked = wall + 0.01, cpu + 0.01, worked + 0.01
        wall, cpu = wall + throttled.wait_seconds, cpu + load * throttled.wait_seconds
    assert 0.7 * share < worked / wall < share
