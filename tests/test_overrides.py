"""`[[overrides]]`, from the settings file to everything that shows a threshold."""

import json
from dataclasses import fields
from fnmatch import fnmatchcase
from itertools import product
from random import Random

import pytest

from fleetpulse.schemas.actions import Interaction, Journal, Profile, Signals
from fleetpulse.schemas.encoding import action_to_json
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.loading import SettingsError, load_settings
from fleetpulse.schemas.settings.overrides import (
    NEVER_OVERRIDDEN,
    covers,
    is_of_a_tenant,
    may_overlap,
)
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS
from fleetpulse.schemas.vocabulary import PHASE_SIGNALS
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.tools.demo.history import simulate
from fleetpulse.streams.tools.local.stack import worker_environment
from tests.support.actions import T0, tasks
from tests.support.api import get, holding
from tests.support.scrapes import local_state_of, scraped, series
from tests.support.stages import Driver

FILE = """
w_low = 0.45
[[overrides]]
tenant = "def*"
silence_seconds = 600
[[overrides]]
agent = "strict-*"
w_low = 0.8
w_recovered = 0.9
[[overrides]]
tenant = "default"
agent = "strict-2"
w_low = 0.85
silence_seconds = 0
"""
MIDDLING = [
    each
    for name in ("strict-1", "plain")
    for each in tasks("yellow", 30, agent=name, tenant="default")
]


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "fleetpulse.toml").write_text(text)
        return load_settings({}, {}, tmp_path / "fleetpulse.toml")

    return load


def test_the_last_match_wins_for_each_setting_and_a_worker_is_handed_them_all(load):
    settings = load(FILE)
    subjects = [("default", "strict-2"), ("x", "strict-2"), ("default", None), ("x", "Strict-1")]
    own = [(settings.of(*each).w_low, settings.of(*each).silence_seconds) for each in subjects]
    assert own == [(0.85, 0), (0.8, 1800), (0.45, 600), (0.45, 1800)]
    assert load_settings({}, worker_environment(settings)) == settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[overrides]\nagent = 'a'\nw_low = 0.4", r"each headed \[\[overrides\]\]"),
        ("[[overrides]]\nw_low = 0.4", "override 1, in .* needs a tenant or an agent"),
        ("[[overrides]]\nagent = 'a'", "sets nothing"),
        ("[[overrides]]\nagent = ['a']\nw_low = 0.4", "a name or a pattern"),
        ("[[overrides]]\ntenant = ' '\nw_low = 0.4", "a name or a pattern"),
        ("[[overrides]]\nagent = 'a'\nw_lo = 0.4", "did you mean 'w_low'"),
        ("[[overrides]]\nagents = 'a'\nw_low = 0.4", "did you mean 'agent'"),
        ("[[overrides]]\nagent = 'a'\nw_low = 4", r"w_low \(override 1, .* at most 1"),
        ("[[overrides]]\nagent = 'a'\nport = 1", "the same for all"),
        ("[[overrides]]\nagent = 'a'\noutage_agents = 5", "for a whole tenant"),
        ("[[overrides]]\nagent = 'a'\nswarm_days = 1", "for a whole tenant"),
        ("[[overrides]]\nagent = 'a'\nw_low = 0.7", r"above w_recovered .*with override 1"),
        (
            "w_recovered = 0.7\n[[overrides]]\nagent = 'a*'\nw_low = 0.65\n"
            "[[overrides]]\nagent = '*z'\nw_recovered = 0.6",
            "overrides 1 and 2, which may both match",
        ),
        (
            "[[overrides]]\ntenant = 'a?'\nw_recovered = 0.9\n"
            "[[overrides]]\ntenant = 'a*'\nw_low = 0.85",
            "with override 2",
        ),
        ("[[overrides]]\nagent = 'a'\nw_low = 0.4\n" * 201, "the limit is 200"),
    ],
    ids=lambda each: each[-30:],
)
def test_a_wrong_override_is_named(load, text, message):
    with pytest.raises(SettingsError, match=message):
        load(text)


@pytest.mark.parametrize("patterns", [("a-*", "b-*"), ("[ac]-1", "[bd]-1"), ("?", "b-?")])
def test_those_that_cannot_both_match_need_not_agree(load, patterns):
    text = "[[overrides]]\nagent = '{}'\nw_low = 0.54\n[[overrides]]\nagent = '{}'\n"
    settings = load(text.format(*patterns) + "w_low = 0.1\nw_recovered = 0.2")
    assert settings.of("t", "b-1").w_recovered == 0.2


def test_covering_and_overlapping_are_never_wrong_in_the_unsafe_direction():
    rng, pieces = Random(1), ("a", "b", "*", "?", "[ab]", "[!a]", "[b-d]", "[", "]")
    names = ["".join(each) for n in range(1, 5) for each in product("abc[]", repeat=n)]
    patterns = ["".join(rng.choices(pieces, k=rng.randint(1, 3))) for _ in range(150)]
    matched = {each: {name for name in names if fnmatchcase(name, each)} for each in patterns}
    answers = set()
    for one, other in product(matched, repeat=2):
        pair = {"tenant": one}, {"tenant": other}
        assert may_overlap(*pair) or not matched[one] & matched[other], pair
        assert not covers(*pair) or matched[one] >= matched[other], pair
        answers.add((may_overlap(*pair), covers(*pair)))
    assert answers >= {(False, False), (True, False), (True, True)}


def test_a_pattern_is_spelt_as_names_are(load):
    settings = load('[[overrides]]\ntenant = "cafe\\u0301 "\nw_low = 0.4')
    assert settings.of("caf\u00e9").w_low == 0.4


@pytest.mark.parametrize("of_agent", [False, True])
def test_overriding_every_threshold_is_the_same_as_setting_it(of_agent):
    """So no part of scoring has kept to the settings of all."""
    values = {
        each.name: type(each.default)(each.default * 0.7)
        if each.default > 3
        else each.default * 0.9
        for each in fields(ScoringSettings)
        if isinstance(each.default, float | int) and each.name not in NEVER_OVERRIDDEN
        if not (of_agent and is_of_a_tenant(each.name))
        if isinstance(each.default, float) or each.default > 3
    }
    actions = simulate(seed=2, end_ms=T0, tenants=1, per_day=3)
    override = {"agent" if of_agent else "tenant": "*", **values}
    results = [
        replay(actions, each)
        for each in (Settings(**values), Settings(overrides=(override,)), Settings())
    ]
    set_, overridden, default = (
        (
            [card["agents"] if of_agent else card for card in each.tenants.values()],
            [event for event in each.transitions if event.agent or not of_agent],
        )
        for each in results
    )
    assert overridden == set_ != default


def test_a_workers_events_series_and_page_follow_it(load, monkeypatch):
    # An answer holds the time, and one such as 12:00:20.451 would spell the default limit.
    monkeypatch.setattr("fleetpulse.streams.serve.http.fleet_reads.now_ms", lambda: T0)
    driver = Driver(load(FILE), T0)
    driver.send(MIDDLING)
    driver.move_to(T0 + HOUR_MS // 4)
    for each in (driver, driver.restarted()):
        found = series(scraped(local_state_of(each)))
        assert [found["agent_w_low", name, "default"] for name in ("strict-1", "plain")] == [1, 0]
        assert found["override", "strict-1", "w_low", "default"] == 0.8
        assert found["override", "silence_seconds", "default"] == 600
        _, page = get(holding(each), "/v1/agents")
        assert {row["agent"]: row["w_low"] for row in page["agents"]} == {
            "strict-1": 0.8,
            "plain": 0.45,
        }
        _, explained = get(holding(each), "/v1/explanation?agent=strict-1")
        assert explained["w_low"] == 0.8 and "0.45" not in str(explained)
    assert [each.agent for each in driver.transitions("w.low")] == ["strict-1"]
    assert [each.value for each in driver.transitions("agent.dormant")] == [600, 600]


def test_explain_and_backtest_follow_it(load, tmp_path, monkeypatch, capsys):
    load(FILE)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps(action_to_json(e)) for e in MIDDLING))
    assert run(["explain", "strict-1", "a.jsonl"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "Overrides give it silence_seconds = 600, w_low = 0.8" in said and "0.45" not in said
    assert run(["backtest", "a.jsonl", "--at", str(T0 + 2 * HOUR_MS), "--json"]) == 0
    changes = json.loads(capsys.readouterr().out)["changes"]
    assert {e["agent"] for e in changes if "WScoreLow" in e["alert"]} == {"strict-1"}
    assert run(["backtest", "a.jsonl"]) == 0
    said = capsys.readouterr()
    assert "w_low of */strict-*" in said.out
    assert said.err.count("matches nobody") == 1 and "Override 3 matches nobody" in said.err


def test_an_agent_that_fades_slowly_is_judged_long_after_its_tenant_went_quiet():
    actions = [Profile(time=T0, agent="a"), Journal(time=T0, agent="a")]

    def changes(**pattern):
        settings = Settings(overrides=(pattern | {"rs_freshness_per_day": 0.3},))
        raised = replay(actions, settings, at=T0 + 400 * DAY_MS).transitions
        return [(each.time, each.to) for each in raised if each.type == "relevance.changed"]

    assert changes(agent="a") == changes(tenant="*")
    assert changes(agent="a")[-1][0] > T0 + 200 * DAY_MS


def test_a_recalculated_affinity_is_each_agents_own():
    actions = [Profile(time=T0, agent=name, dominant_phases=["production"]) for name in "ab"]
    for day, phase in enumerate(("genesis", "active_build", "active_build")):
        signals = dict.fromkeys(PHASE_SIGNALS[phase], 1.0)
        actions.append(Signals(time=T0 + HOUR_MS + day * DAY_MS, signals=signals))
    raised = replay(actions, Settings(overrides=({"agent": "a", "rs_phase_other": 0.9},)))
    *_, event = (each for each in raised.transitions if each.type == "affinity.recalculated")
    assert event.details["affinity"] == pytest.approx({"a": 90, "b": 30})


def test_a_report_does_not_give_the_tenants_minimum_as_an_agents(tmp_path, capsys):
    lines = [action_to_json(Interaction(time=T0, agent="a", p=0.1, accepted=True))] * 40
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (tmp_path / "a.toml").write_text("[[overrides]]\nagent = 'a'\nswarm_min_interactions = 100")
    assert run(["report", str(tmp_path / "a.jsonl"), "--config", str(tmp_path / "a.toml")]) == 0
    assert "1 agent with too few interactions" in capsys.readouterr().out
