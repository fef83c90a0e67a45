from operator import attrgetter

import pytest

from fleetpulse.scorers.core import timeline
from tests.schemas.samples import random_actions


@pytest.mark.parametrize("count", [0, 29, 30, 31, 200])
def test_it_is_a_stable_sort_of_every_kind(monkeypatch, count):
    monkeypatch.setattr(timeline, "_RUN", 30)
    monkeypatch.setattr(timeline, "_BLOCK", 7)
    actions = random_actions(seed=count, each=8)[:count]
    packed = timeline.Timeline(actions)
    assert list(packed) == list(packed) == sorted(actions, key=attrgetter("time"))
    assert len(packed) == count
