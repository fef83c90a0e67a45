"""Crashes, tokens, tools and outages as events, with their evidence and concerns."""

from collections import Counter
from dataclasses import replace

import pytest

from fleetpulse.schemas.settings.loading import SettingsError, load_settings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS
from fleetpulse.scorers.replay import replay
from tests.support.actions import DEFAULTS, T0, Driver, act, of_type, tasks
from tests.support.runs import INCIDENTS, call, end, incidents, run, runs, troubled_fleet

LATER = T0 + 3 * HOUR_MS
LINKED = replace(DEFAULTS, trace_url="https://phoenix.example/traces/{trace}")


def test_each_incident_is_told_once_with_its_traces_and_resolved():
    actions = troubled_fleet()
    events = incidents(replay(actions, LINKED).transitions)
    opened = {each.id: each for each in events if each.type in INCIDENTS}
    assert Counter(each.type for each in opened.values()) == dict.fromkeys(INCIDENTS, 1) | {
        "agent.failing": 8
    }
    closed = {each.resolves: each.type for each in events if each.resolves}
    assert closed == {key: INCIDENTS[each.type] for key, each in opened.items()}
    for event in opened.values():
        evidence = event.details["evidence"]
        assert 1 <= len(evidence) <= 5
        assert [e["time"] for e in evidence] == sorted((e["time"] for e in evidence), reverse=True)
        assert all(e["url"] == f"https://phoenix.example/traces/trace-{e['run']}" for e in evidence)
        assert event.details["changed"] == {}


def test_the_cards_list_what_is_open_and_a_crash_lowers_neither_w_nor_calibration():
    tenant = replay(troubled_fleet(), DEFAULTS, at=T0 + 79 * MINUTE_MS).tenants["acme"]
    [outage] = tenant["concerns"]
    assert outage["name"] == "tenant.outage"
    assert "8 of the 13 agents" in outage["reason"]
    assert "error type Overloaded" in outage["reason"]
    card = tenant["agents"]["crasher-0"]
    [failing] = card["concerns"]
    assert failing["name"] == "agent.failing"
    assert "19 of its last 19 runs errored with Overloaded" in failing["reason"]
    assert [each["run"] for each in failing["evidence"]] == ["78", "77", "76", "75", "74"]
    assert (card["calibration"]["ratio"], card["w"]["band"]) == (1, "ok")
    assert (card["runs"]["clean"], card["runs"]["errored"], card["runs"]["open"]) == (60, 19, 1)
    assert card["tools"] == {"search": {"calls": 79, "errors": 0, "denied": 0}}
    assert (card["tokens"]["input"], round(card["tokens"]["usual"])) == (80_000, 1000)


def test_failing_cites_only_its_own_crashes_and_what_changed_as_they_began():
    past = [*run(T0, "errored", version="1"), *runs(150, T0 + MINUTE_MS, version="2")]
    [failing] = Driver(*past, *runs(5, LATER, "errored", model="m-2", version="2")).events
    assert failing.details["changed"] == {"model": ["m-1", "m-2"]}
    assert {each["model"] for each in failing.details["evidence"]} == {"m-2"}


def test_models_that_take_turns_are_no_change():
    past = [a for n in range(100) for a in run(T0 + n * MINUTE_MS, model=f"m-{n % 2}")]
    [failing] = Driver(*past, *runs(5, LATER, "errored")).events
    assert failing.details["changed"] == {}


def test_a_crash_takes_its_error_from_its_last_call_and_only_from_that():
    refused = act("model_call", outcome="error", error_type="503", run="a")
    recovered = [call("b", T0, outcome="error", error_type="Timeout"), call("b", T0)]
    driver = Driver(refused, end("a", T0, "errored"), *recovered, end("b", T0, "errored"))
    evidence = driver.state.cite("agent.failing", DEFAULTS)
    assert [each.get("error_type") for each in evidence] == [None, "503"]


def test_an_incident_lapses_when_its_evidence_stops():
    actions = [
        *runs(60),
        *runs(20, LATER, tokens=5000, tool="error"),
        *runs(9, LATER + HOUR_MS, "errored"),
    ]
    events = incidents(replay(actions, DEFAULTS, at=T0 + 9 * DAY_MS).transitions)
    endings = {each.type: each.details["reason"] for each in events if each.resolves}
    assert endings.keys() == {"agent.succeeding", "tokens.steady", "tool.recovered"}
    assert endings["agent.succeeding"] == endings["tokens.steady"] == "lapsed"


def test_a_dispatchs_own_tokens_stand_in_for_its_model_calls():
    asked = {"outcome": "ok", "input_tokens": 100, "output_tokens": 10}
    driver = Driver(act("model_call", run="a", **asked), end("a", T0, input_tokens=250))
    driver.send(act("model_call", **asked), act("dispatch", outcome="clean"))
    assert (driver.card()["tokens"]["input"], driver.card()["tokens"]["output"]) == (350, 20)


def test_a_failing_tool_is_one_event_that_names_its_agents_and_a_denial_is_no_failure():
    def calls(start, number, outcome, agents):
        return [
            call(f"{start}-{n}", start + n, outcome=outcome, agent=agents[n % len(agents)])
            for n in range(number)
        ]

    past = [*calls(T0, 1, "error", "z"), *calls(T0 + 1, 300, "ok", "abcz")]
    assert replay([*past, *calls(T0 + 1000, 99, "denied", "abc")], DEFAULTS).transitions == []
    [failing] = replay([*past, *calls(T0 + 1000, 99, "error", "abc")], DEFAULTS).transitions
    assert (failing.type, failing.agent) == ("tool.failing", None)
    assert (failing.details["tool"], failing.details["agents"]) == ("search", ["a", "b", "c"])


@pytest.mark.parametrize(
    ("failing", "healthy", "ran_at", "outages"),
    [(2, 0, LATER, 0), (3, 3, LATER, 1), (3, 4, LATER, 0), (3, 40, T0, 1)],
)
def test_an_outage_takes_three_agents_and_half_of_those_that_ran_lately(
    failing, healthy, ran_at, outages
):
    actions = [a for n in range(healthy) for a in run(ran_at, agent=f"well-{n}")]
    actions += [a for n in range(failing) for a in runs(12, LATER, "errored", agent=f"ill-{n}")]
    found = of_type(replay(actions, DEFAULTS).transitions, "tenant.")
    assert [each.details["shared"]["error_type"] for each in found] == ["Overloaded"] * outages


@pytest.mark.parametrize("delay", [None, 0, 10, 60], ids=["before", "after", "later", "batch"])
def test_a_run_that_has_an_evaluation_counts_in_w_once(delay):
    verdicts = ["green", "reshape", "blocked", "reshape"] * 15
    actions = []
    for n, verdict in enumerate(verdicts):
        actions.append((n, end(f"r{n}", T0)))
        place = n - 0.5 if delay is None else n + delay + 0.5
        actions.append((place, act("task", verdict=verdict, run=f"r{n}")))
    w = Driver(*(action for _, action in sorted(actions, key=lambda pair: pair[0]))).card()["w"]
    alone = Driver(*(act("task", verdict=verdict) for verdict in verdicts)).card()["w"]
    assert (w["score"], w["actions"]) == (pytest.approx(alone["score"]), 60)
    assert w["band"] == "low"


def test_the_older_events_carry_evidence_and_changes_too():
    good = tasks("green", 200, version="1")
    bad = [act("task", verdict="blocked", version="2", trace=f"t{n}") for n in range(30)]
    driver = Driver(*good, *bad, end("a", T0, "blocked"), end("b", T0, "blocked"))
    events = {each.type: each.details for each in driver.events}
    for name in ("w.declining", "w.low"):
        assert events[name]["changed"] == {"version": ["1", "2"]}
        assert {each["version"] for each in events[name]["evidence"]} == {"2"}
    assert [each["run"] for each in events["calibration.repeat_blocker"]["evidence"]] == ["b", "a"]


def test_an_old_run_is_no_evidence_of_a_silence_or_a_block():
    blocks = [end(name, T0 + 9 * DAY_MS, "blocked") for name in "ab"]
    driver = Driver(end("old", T0, "blocked"), *blocks, act("heartbeat", T0 + 10 * DAY_MS))
    blocker, dormant = driver.wait_until(T0 + 11 * DAY_MS).events
    assert [each["run"] for each in blocker.details["evidence"]] == ["b", "a"]
    assert dormant.details["evidence"] == [{"time": "2026-01-11T00:00:00.000Z"}]
    driver.send(act("heartbeat", T0 + 11 * DAY_MS, instance="pod-3")).wait_until(T0 + 12 * DAY_MS)
    assert driver.events[-1].details["evidence"][0]["instance"] == "pod-3"


def test_a_trace_id_stays_text_in_its_link_and_only_http_is_linked_to():
    assert LINKED.trace_link("../a b?") == "https://phoenix.example/traces/..%2Fa%20b%3F"
    for url in ("javascript:alert('{trace}')", "https://phoenix.example/"):
        with pytest.raises(SettingsError, match="trace_url must be like"):
            load_settings({"trace_url": url}, {})
