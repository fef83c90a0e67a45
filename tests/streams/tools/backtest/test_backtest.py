import json
from dataclasses import replace
from itertools import pairwise

import pytest

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS, format_time
from fleetpulse.scorers.agent import AGENT_MODELS
from fleetpulse.scorers.catalog import ALERTS, CONCERNS
from fleetpulse.scorers.fleet import Fleet
from fleetpulse.scorers.model import NEVER, View
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.tools.backtest import firings as ledger
from fleetpulse.streams.tools.backtest.comparison import Backtest
from fleetpulse.streams.tools.backtest.watch import alerting, firings_of
from tests.support.actions import DEFAULTS, T0, act, random_actions, tasks
from tests.support.runs import INCIDENTS, troubled_fleet


def at(minutes):
    return T0 + round(minutes * MINUTE_MS)


def spells(actions, alert, until=T0 + 20 * DAY_MS):
    """Who, from which minute and to which."""
    return [
        (series.agent, (f.start - T0) / MINUTE_MS, f.end != NEVER and (f.end - T0) / MINUTE_MS)
        for series, firings in firings_of(actions, DEFAULTS, until)[0].items()
        for f in firings
        if series.alert == f"Fleetpulse{alert}"
    ]


def beats(minute, *agents):
    return [act("heartbeat", at(minute), agent=agent) for agent in agents]


def test_low_w_fires_after_five_minutes_and_governance_after_seven_days():
    low = tasks("blocked", 10)
    assert spells(low + tasks("green", 40, at(4.9)), "AgentWScoreLow") == []
    assert spells(low + tasks("green", 40, at(9)), "AgentWScoreLow") == [("builder", 5, 9)]
    assert spells(low, "TenantWScoreLow") == [(None, 6, False)]
    assert ("builder", 7 * 1440, False) in spells(low, "WScoreGovernance")


def test_errors_need_ten_dispatches_and_leave_with_their_day():
    errors = [act("dispatch", at(n), outcome="errored" if n % 2 else "clean") for n in range(10)]
    assert spells(errors[1:], "AgentErrorRatioHigh") == []
    assert spells(errors, "AgentErrorRatioHigh") == [("builder", 9, 7 * 1440)]


def test_retiring_ends_an_alert_and_coming_back_renews_it():
    blocks = [act("dispatch", outcome="blocked")] * 2
    actions = [*blocks, act("status", at(3), state="retired"), *beats(8, "builder")]
    assert spells(actions, "AgentRepeatBlocker") == [("builder", 0, 3), ("builder", 8, 7 * 1440)]


def test_mass_dormancy_inhibits_those_not_yet_sent():
    actions = beats(0, "early") + beats(10, *"ab") + beats(11, *"cde") + beats(60, *"abcd")
    assert spells(actions, "MassDormancy", at(70)) == [(None, 41, 61)]
    assert spells(actions, "AgentDormant", at(70)) == [("early", 30, False), ("e", 61, False)]


def test_mass_dormancy_needs_half_of_the_armed():
    assert spells(beats(0, *"abcde") + beats(20, *"fghij"), "MassDormancy", at(40))
    assert not spells(beats(0, *"abcde") + beats(20, *"fghijk"), "MassDormancy", at(40))


def test_each_incident_fires_from_its_event_to_its_end_and_an_outage_mutes_its_agents():
    actions = troubled_fleet()
    until, events = actions[-1].time, replay(actions, DEFAULTS).transitions
    ended = {each.resolves: each.time for each in events}
    alerts = {each.name: each.alert.name for each in CONCERNS if each.name in INCIDENTS}
    expected = {
        (alerts[each.type], each.agent): (each.time, ended[each.id])
        for each in events
        if each.type in INCIDENTS and each.type != "agent.failing"
    }
    start, end = expected["FleetpulseTenantOutage", None]
    expected["FleetpulseTenantOutage", None] = start, end + MINUTE_MS
    firings, _ = firings_of(actions, DEFAULTS, until)
    assert {(s.alert, s.agent): (f.start, f.end) for s, [f] in firings.items()} == expected
    assert {each.label for each in firings} == {None, "crm", "Overloaded"}
    alone = [each for each in actions if each.agent == "crasher-0"]
    assert len(spells(alone, "AgentFailing", until)) == 1


def test_a_weak_channel_must_last_and_gives_way_to_low_w():
    weak = tasks("green", 40) + [act("receipt", faults=["orphan"])] * 5
    strong = [act("decision", score=1)] * 20 + [act("memory_write")] * 20
    assert spells(strong + weak, "AgentChannelLow", at(4)) == []
    assert spells(strong + weak, "AgentChannelLow", at(9)) == [("builder", 5, False)]
    assert spells(weak, "AgentWScoreLow", at(9)) and not spells(weak, "AgentChannelLow", at(9))


def test_a_tenant_is_toxic_on_the_evidence_of_all_its_agents():
    harm = [act("interaction", agent=name, p=0.2, accepted=True) for name in "a" * 20 + "b"]
    assert spells(harm[2:], "ToxicityHigh") == []
    assert spells(harm[1:], "ToxicityHigh") == [(None, 16, 7 * 1440)]
    assert ("a", 15, 7 * 1440) in spells(harm, "ToxicityHigh")


@pytest.mark.parametrize("seed", [1, 2])
def test_firings_agree_with_looking_at_every_agent_at_any_moment(seed, monkeypatch):
    bare = {name: replace(each, for_minutes=0, inhibited_by=None) for name, each in ALERTS.items()}
    monkeypatch.setattr(ledger, "ALERTS", bare)
    actions = list(random_actions(seed, 300, agents=("a", "b")))
    firings, _ = firings_of(actions, DEFAULTS, actions[-1].time)
    fleet, seen = Fleet(DEFAULTS), set()
    for action, following in pairwise(actions):
        fleet.apply(action)
        for now in range(action.time, following.time, 11 * HOUR_MS):
            fleet.advance(now)
            expected = {
                (condition, agent)
                for agent, state in fleet.agents["acme"].items()
                for model in AGENT_MODELS.values()
                if (own := getattr(state, model.key)) and not state.liveness.retired
                for condition in alerting(model, own, View(now, DEFAULTS))
            }
            assert expected == {
                ((series.alert, series.label), series.agent)
                for series, each in firings.items()
                if series.agent and any(firing.start <= now < firing.end for firing in each)
            }
            seen |= expected
    assert len({condition for condition, _ in seen}) >= 4


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        (600, [("new", 10, 0), ("earlier", 30, -20), ("earlier", 70, -20)]),
        (3600, [("gone", 50, 0), ("later", 120, 30)]),
    ],
)
def test_changes(seconds, expected):
    actions = [beat for minute in (0, 20, 60, 200) for beat in beats(minute, "a")]
    changes = Backtest.of(actions, ScoringSettings(silence_seconds=seconds), at(200)).changes()
    assert [(c.kind, c.start, c.shift_ms / MINUTE_MS) for c in changes] == [
        (kind, at(minute), shift) for kind, minute, shift in expected
    ]


def test_the_command(tmp_path, capsys):
    file = tmp_path / "beats.jsonl"
    lines = ({"time": at(m), "agent": "[red]a\u202e", "kind": "heartbeat"} for m in (0, 20, 60))
    file.write_text("\n".join(map(json.dumps, lines)))

    def output(*flags):
        assert run(["backtest", str(file), *flags]) == 0
        return capsys.readouterr().out

    assert "These are the defaults" in output()
    text = output("--silence-seconds", "600")
    assert "1 → 2" in text and "20 min earlier" in text and r"[red]a\u202e" in text
    result = json.loads(output("--json", "--silence-seconds=600", "--at", format_time(at(15))))
    assert result["tried"]["totals"]["FleetpulseAgentDormant"] == {
        "firings": 1,
        "agents": 1,
        "seconds": 300,
    }
    assert result["tried"]["firings"][0]["end"] is None
    assert result["defaults"]["firings"] == []
    assert run(["backtest", str(file), "--at", "2001-01-01T00:00:00Z"]) == 1


@pytest.mark.parametrize("command", ["backtest", "score"])
def test_actions_over_a_cap_are_told_of_in_one_line(tmp_path, capsys, command):
    file = tmp_path / "beats.jsonl"
    lines = ({"time": at(n), "agent": f"run: {n}", "kind": "heartbeat"} for n in range(9))
    file.write_text("\n".join(map(json.dumps, lines)))
    assert run([command, str(file), "--strict", "--set", "max_agents=2"]) == 1
    [line] = [each for each in capsys.readouterr().err.splitlines() if each.startswith("refused")]
    assert line.startswith("refused: 7 actions, of which the first: no room for agent 'run: 2'")
    assert run([command, str(file), "--strict", "--set", "max_agents=9"]) == 0
