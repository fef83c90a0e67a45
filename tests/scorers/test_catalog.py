"""What the models declare, held to the rules that its readers rely on."""

from collections import Counter

import pytest

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers import catalog
from fleetpulse.scorers.agent import AGENT_MODELS, AgentCard, AgentState
from fleetpulse.scorers.declaration import Gauge, crossed
from fleetpulse.scorers.model import View
from fleetpulse.scorers.replay import replay
from fleetpulse.scorers.tenant.cards import TENANT_MODELS, TenantCard
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import DEFAULTS, T0, random_actions

TUNED = ScoringSettings(swarm_toxic=0.1, repeat_blocker_days=2, w_governance_seconds=3600)


def test_every_model_has_its_field_in_the_state_and_the_card():
    keys = {model.key for model in AGENT_MODELS.values()}
    assert keys <= set(AgentState.__struct_fields__)
    assert keys | {"relevance", "concerns", "daily"} == set(AgentCard.__annotations__)
    assert {model.key for model in TENANT_MODELS} <= set(TenantCard.__annotations__)


def test_an_alert_reads_only_gauges_that_its_model_exports():
    for _, model in catalog.MODELS:
        for concern in (each for each in model.concerns if each.alert):
            assert concern.when, concern.name
            read = {each.gauge for each in (*concern.when, *concern.alert.once)}
            assert (read | {concern.alert.value}) - {None} <= set(model.gauges), concern.name


def test_no_two_gauges_share_a_name():
    names = Counter((of, gauge.name) for of, model in catalog.MODELS for gauge in model.gauges)
    assert max(names.values()) == 1


@pytest.mark.parametrize("settings", [DEFAULTS, TUNED], ids=["defaults", "tuned"])
def test_a_concern_is_listed_exactly_when_the_gauges_would_raise_it(settings):
    histories = [simulate(seed=5, end_ms=T0, days=8, per_day=60)]
    histories += [list(random_actions(seed, 400, agents=tuple("abc"))) for seed in range(12)]
    seen = set()
    for actions in histories:
        for at in (actions[len(actions) // 2].time, actions[-1].time + DAY_MS):
            result, view = replay(actions, settings, at=at), View(at, settings)
            for name, state in result.fleet.agents["acme"].items():
                raised = {
                    concern.alert: concern.name
                    for model in AGENT_MODELS.values()
                    if (own := getattr(state, model.key)) and (figures := model.figures(own, view))
                    for concern in model.concerns
                    if concern.alert and crossed(concern.when, figures, settings)
                }
                expected = {n for alert, n in raised.items() if alert.inhibited_by not in raised}
                found = catalog.agent_concerns(result.tenants["acme"]["agents"][name], view)
                listed = {each.concern.name for each in found if each.concern.alert}
                assert listed == (set() if state.liveness.retired else expected)
                seen |= listed
    assert len(seen) >= 6


@pytest.mark.parametrize(
    ("reading", "only", "expected"),
    [
        (0.31, None, [None]),
        (0.1 + 0.2, None, []),
        (None, None, []),
        ({"a": 0.4, "b": 0.2, "c": None, "d": 1}, None, ["a", "d"]),
        ({"a": 0.4, "b": 0.2}, "a", [None]),
        ({"a": 0.4, "b": 0.2}, "b", []),
        ({"a": 0.4}, "b", []),
    ],
)
def test_a_threshold_ignores_float_noise_and_the_unknown(reading, only, expected):
    gauge = Gauge("x", "", lambda figures, _: figures)
    assert gauge.above(0.3, only).crossed(reading, DEFAULTS) == expected
