import pytest
from faust.types import TP

from fleetpulse.streams.engine.fetch_plan import FetchPlan
from fleetpulse.streams.engine.fetcher import USUAL_BYTES
from fleetpulse.streams.engine.interface import RecordBatch

A, B, C, D = (TP("actions", number) for number in range(4))
POSITIONS = dict.fromkeys((A, B, C, D), 0)


def batch(records, left):
    return RecordBatch(0, 0, records, range(records), stable=records + left)


@pytest.mark.parametrize(
    ("record_bytes", "record_seconds", "settled"),
    [(250, 1e-5, 30 * 2**20), (25, 1e-5, 25 * 160_000), (250, 1e-4, 250 * 20_000), (250, 1, 2**20)],
)
def test_fetches_grow_under_a_backlog_as_memory_and_time_allow(
    record_bytes, record_seconds, settled
):
    plan = FetchPlan()
    for _ in range(4):
        plan.wanted(POSITIONS)
        records = plan.bytes // record_bytes
        plan.note({A: batch(records, 10**9)}, records * record_seconds)
    assert plan.bytes == pytest.approx(settled, rel=0.001)
    for _ in range(3):
        plan.wanted(POSITIONS)
        plan.note({A: batch(10, 0)}, 0.001)
    assert plan.bytes == USUAL_BYTES


def test_partitions_that_are_far_behind_take_turns_and_the_others_never_wait():
    plan, far = FetchPlan(), 10**6
    plan.note({A: batch(9000, far), B: batch(0, far), C: batch(0, far), D: batch(0, 10)}, 0.1)
    for turn in (B, C, A, B):
        assert plan.wanted(POSITIONS).keys() == {turn, D}
        plan.note({turn: batch(9000, far), D: batch(0, 10)}, 0.1)


def test_a_partition_that_gets_no_answer_or_has_left_holds_up_no_other():
    plan = FetchPlan()
    plan.note(dict.fromkeys((A, B, C, D), batch(0, 10**6)), 0.1)
    assert plan.wanted(POSITIONS).keys() == {A}
    plan.note({}, 0.0)
    assert plan.wanted({A: 0, C: 0, D: 0}).keys() == {A, C}
    assert plan.wanted(POSITIONS) == POSITIONS
