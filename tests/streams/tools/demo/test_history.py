import msgspec
import pytest

from fleetpulse.schemas.actions import KINDS, Action
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.schemas.validation import action_from_mapping
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import DEFAULTS, T0


@pytest.fixture(scope="module")
def history() -> list[Action]:
    return simulate(seed=1, end_ms=T0)


def test_it_holds_every_kind_and_each_action_is_valid(history: list[Action]) -> None:
    assert {action.kind for action in history} == set(KINDS)
    assert [action_from_mapping(msgspec.to_builtins(action)) for action in history] == history


def test_it_is_in_time_order_within_its_days(history: list[Action]) -> None:
    times = [action.time for action in history]
    assert times == sorted(times)
    assert T0 - 110 * DAY_MS <= times[0] < times[-1] < T0


def test_the_seed_decides_everything() -> None:
    one, again, other = (simulate(seed=seed, end_ms=T0, days=3) for seed in (1, 1, 2))
    assert one == again != other


def test_a_fleet_may_be_larger_than_the_cast() -> None:
    actions = simulate(seed=1, end_ms=T0, days=1, agents=30, tenants=2, per_day=1)
    assert len({(each.tenant, each.agent) for each in actions if each.kind == "profile"}) == 60


def test_each_character_gets_into_its_own_trouble(history: list[Action]) -> None:
    result = replay(history, DEFAULTS)
    raised = {(each.agent, each.type) for each in result.transitions}
    assert result.duplicates == 0
    assert raised >= {
        ("migrator", "w.governance"),
        ("migrator", "w.recovered"),
        ("crawler", "agent.dormant"),
        ("deployer", "calibration.repeat_blocker"),
        ("prototyper", "w.cleared"),
        ("archivist", "w.cleared"),
        ("translator", "relevance.unused"),
        (None, "lifecycle.transition"),
    }
    assert {name for agent, name in raised if agent == "reviewer"} <= {"relevance.changed"}
