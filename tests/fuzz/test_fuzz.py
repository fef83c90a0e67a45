"""The quick run."""

import pytest

from tests.fuzz.runner import attempt, input_for
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("target", TARGETS)
def test_damaged_input_is_refused_or_scored(target):
    assert all(attempt(target, sample) for sample in TARGETS[target].samples)
    count = 80 if target.startswith(("file", "http")) else 400
    inputs = {input_for(target, 0, number) for number in range(count)}
    damaged = sorted(inputs - set(TARGETS[target].samples))
    assert len(damaged) > count // 2
    assert not all([attempt(target, data) for data in damaged])  # noqa: C419 (try every one)
