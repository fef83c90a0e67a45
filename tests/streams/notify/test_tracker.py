from random import Random

import pytest
from msgspec import json

from fleetpulse.schemas.events import TRANSITION_TYPES
from fleetpulse.schemas.mutes import Mute, Mutes
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import HOUR_MS, MINUTE_MS, SECOND_MS
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.notify.conditions import Condition, concern_opened
from fleetpulse.streams.notify.tracker import Tracker
from tests.support.actions import T0
from tests.support.notices import Listener, ending, event
from tests.support.runs import troubled_fleet

HOUR = 3600


def at(seconds):
    return T0 + seconds * SECOND_MS


def muted(seconds, **scope):
    return Mutes([Mute(**scope, since=T0, until=at(seconds))])


def test_a_troubled_fleet_gives_one_message_and_one_resolution_for_each_incident():
    transitions = replay(troubled_fleet(), Settings()).transitions
    for each in transitions:
        each.emitted = each.time
    assert sum(each.type == "agent.failing" for each in transitions) == 8
    titles = Listener().play(*transitions, then_seconds=HOUR)
    incidents = [
        "Outage: acme",
        "Failing tool: acme",
        "Looping: user-0 in acme",
        "Hung: user-1 in acme",
        "Overdue: cron in acme",
        "Tokens rose: talker in acme",
    ]
    assert sorted(titles) == sorted([*incidents, *(f"Resolved: {each}" for each in incidents)])
    assert all(titles.index(each) < titles.index(f"Resolved: {each}") for each in incidents)


def test_only_these_types_open_a_condition():
    opening = {each for each in TRANSITION_TYPES if concern_opened(event(each))}
    assert opening == {
        *("agent.dormant", "agent.failing", "agent.overdue", "run.looping", "run.hung"),
        *("tool.failing", "tokens.rose", "tenant.outage", "w.low", "w.governance", "w.declining"),
        *("calibration.repeat_blocker", "efs.gate"),
    }
    assert concern_opened(event("efs.gate", to="open", resolves="x")) is None
    assert concern_opened(event("w.recovered", to="low")) is None
    assert concern_opened(event("swarm.regime", to="healthy")) is None
    assert concern_opened(event("swarm.regime", to="toxic", resolves="x")) == "swarm.toxic"


def test_an_import_is_not_told_but_what_a_worker_found_late_is():
    listener, old = Listener(), T0 - 2 * HOUR_MS
    imported, late = (event("agent.dormant", old, name, emitted=T0) for name in ("old", "late"))
    listener.tracker.add(late, T0, late=True)
    titles = listener.play(imported, ending(imported, T0), then_seconds=HOUR)
    assert titles == ["Dormant: late in acme"]


def test_a_tenant_is_low_by_the_clock_but_an_import_that_makes_it_so_is_not_told():
    listener = Listener()
    imported = [event("w.low", T0 - 2 * HOUR_MS, name, emitted=T0) for name in "abc"]
    assert listener.play(*imported, event("w.low", at(60), None), then_seconds=600) == []
    live = [event("w.low", at(1000), name) for name in "de"]
    assert "Low W: 2 agents in acme" in listener.play(*live, then_seconds=600)


def test_agents_that_fail_before_during_and_after_an_outage_are_in_its_message():
    early, during = event("agent.failing", at(0), "a"), event("agent.failing", at(200), "b")
    tool = event("tool.failing", at(5), None, details={"agents": ["a"]})
    outage = event("tenant.outage", at(55), None)
    ends = [ending(outage, at(600)), *(ending(each, at(800)) for each in (early, during, tool))]
    listener = Listener()
    titles = listener.play(early, tool, outage, during, *ends, then_seconds=HOUR)
    assert titles == ["Outage: acme", "Resolved: Outage: acme"]
    assert listener.times == [at(55), at(600)]
    assert "Also: acme: tool.failing" in listener.messages[0].more
    assert listener.tracker.conditions == {}


def test_an_outage_hides_no_other_trouble_and_no_agent_that_stays_down():
    outage, stays = event("tenant.outage", at(0), None), event("agent.failing", at(0), "a")
    others = [
        event("agent.failing", at(1), "a", "other"),
        event("run.looping", at(2), "b"),
        event("tool.failing", at(3), None, details={"agents": ["a", "well"]}),
    ]
    assert Listener().play(outage, stays, *others, ending(outage, at(600)), then_seconds=HOUR) == [
        "Outage: acme",
        "Looping: b in acme",
        "Failing: a in other",
        "Failing tool: acme",
        "Resolved: Outage: acme",
        "Failing: a in acme",
    ]


def test_an_outage_that_came_and_went_while_the_notifier_was_down_is_still_told():
    listener = Listener()
    listener.now = at(HOUR)
    opened = [event("agent.failing", at(n), f"a{n}") for n in range(8)]
    opened.append(event("tenant.outage", at(10), None))
    titles = listener.play(*opened, *(ending(each, at(900)) for each in opened), then_seconds=HOUR)
    assert titles == ["Outage: acme", "Resolved: Outage: acme"]
    assert listener.messages[0].lines[1].endswith("and over by now")


def test_a_new_channel_hears_of_what_is_open_and_not_of_what_is_over():
    over, still = (event("agent.dormant", at(0), name) for name in ("over", "still"))
    blocked = event("calibration.repeat_blocker", at(0))
    titles = Listener(at(600)).play(over, still, blocked, ending(over, at(60)), then_seconds=HOUR)
    assert titles == ["Dormant: still in acme"]


def test_agents_that_fall_silent_together_are_one_incident_until_the_last_is_back():
    silent = [event("agent.dormant", at(5 * n), f"a{n}") for n in range(12)]
    back = [ending(each, at(1000 + n)) for n, each in enumerate(silent[:-1])]
    listener = Listener(notify_severity="critical")
    assert listener.play(*silent, *back, ending(silent[-1], at(HOUR)), then_seconds=1) == [
        "Dormant: 12 agents in acme",
        "Partly resolved: Dormant: 11 agents in acme",
        "Resolved: Dormant: a11 in acme",
    ]
    assert [each.tone for each in listener.messages] == ["critical", "update", "resolved"]
    assert len({each.key for each in listener.messages}) == 1
    assert "Still open: 1 of 12: a11" in listener.messages[1].lines


def test_a_steady_trickle_is_told_soon_and_then_seldom():
    listener = Listener()
    silent = [event("agent.dormant", at(n), f"a{n}") for n in range(600)]
    listener.play(*silent, then_seconds=HOUR)
    assert listener.times[0] == at(90)
    assert len(listener.times) == 3
    assert sum(int(title.split()[1]) for title in listener.titles) == 600


def test_the_filters():
    events = [event("w.low", at(0)), event("w.governance", at(0), "b", "other")]
    events += [event("agent.dormant", at(n * HOUR), f"a{n}", "slow") for n in range(6)]
    assert Listener(notify_tenants=("acme",)).play(*events) == ["Low W: builder in acme"]
    critical = Listener(notify_severity="critical").play(*events, then_seconds=HOUR)
    assert critical == ["Governance: b in other"]


def test_the_end_of_a_low_w_ends_its_governance_and_a_lone_agents_tenant_says_nothing():
    low, governance = event("w.low", at(0)), event("w.governance", at(600))
    tenants = event("w.low", at(50), None)
    end = ending(low, at(900), "w.cleared", details={"governance": governance.id})
    events = low, tenants, governance, end, ending(tenants, at(950))
    assert Listener().play(*events, then_seconds=HOUR) == [
        "Low W: builder in acme",
        "Governance: builder in acme",
        "Closed: Governance: builder in acme",
        "Closed: Low W: builder in acme",
    ]


@pytest.mark.parametrize(
    ("scope", "quiet"),
    [
        ({"tenant": "acme"}, True),
        ({"agent": "builder"}, True),
        ({"concern": "agent.dormant"}, True),
        ({"tenant": "acme", "agent": "builder", "concern": "agent.dormant"}, True),
        ({"tenant": "other", "agent": "builder"}, False),
        ({"agent": "builder", "concern": "w.low"}, False),
    ],
)
def test_what_is_still_open_is_told_when_its_mute_ends(scope, quiet):
    listener = Listener()
    listener.mutes = muted(600, **scope)
    listener.play(event("agent.dormant"), then_seconds=HOUR)
    assert listener.times == [at(600 if quiet else 30)]


def test_a_mute_swallows_what_ends_within_it_but_not_the_end_of_what_was_told():
    listener = Listener()
    told, unseen = event("run.hung", at(0)), event("agent.dormant", at(100))
    listener.play(told, then_seconds=60)
    listener.mutes = muted(600, tenant="acme")
    titles = listener.play(
        unseen, ending(told, at(200)), ending(unseen, at(300)), then_seconds=HOUR
    )
    assert titles == ["Hung: builder in acme", "Resolved: Hung: builder in acme"]


def test_muting_an_outage_does_not_let_its_agents_through():
    listener = Listener()
    listener.mutes = muted(2 * HOUR, concern="tenant.outage")
    events = event("agent.failing"), event("tenant.outage", agent=None)
    assert listener.play(*events, then_seconds=HOUR) == []


@pytest.mark.parametrize("seed", range(20))
def test_through_failures_restarts_and_replays_each_is_told_once_and_then_resolved_once(seed):
    rng, settings, log = Random(seed), Settings(), []
    kinds = ("agent.dormant", "run.hung", "tokens.rose", "agent.failing")
    opened = [
        event(rng.choice(kinds), at(rng.randrange(1000)), f"a{n % 9}", rng.choice("xy"))
        for n in range(40)
    ]
    ends = [ending(each, each.time + rng.randrange(1, 10 * MINUTE_MS)) for each in opened[:35]]
    topic = sorted([*opened, *ends], key=lambda each: each.time)
    tracker, stored = Tracker(settings, T0), {}
    for now in range(T0, at(3000), 10 * SECOND_MS):
        if rng.random() < 0.1:
            held = [json.decode(each, type=Condition) for each in stored.values()]
            tracker = Tracker(settings, T0, held)
        for each in topic:  # The last half minute comes again each time.
            if now - 30 * SECOND_MS < each.time <= now:
                tracker.add(each, now)
        for notice in tracker.due(now, Mutes()):
            if rng.random() < 0.5:
                tracker.told(notice, now)
                log += [(notice.resolution, c.opened.id, notice.key) for c in notice.conditions]
        while tracker.changed:
            stored.pop(id := tracker.changed.pop(), None)
            if id in tracker.conditions:
                stored[id] = json.encode(tracker.conditions[id])
    for n, each in enumerate(opened):
        said = [(resolution, key) for resolution, id, key in log if id == each.id]
        assert [resolution for resolution, _ in said] == ([False, True] if n < 35 else [False])
        assert len({key for _, key in said}) == 1
    assert set(stored) == {each.id for each in opened[35:]}


def test_an_override_says_what_is_an_import():
    listener = Listener(overrides=({"tenant": "slow", "import_age_seconds": 24 * HOUR},))
    old = [event("w.low", T0 - 2 * HOUR_MS, "a", name, emitted=T0) for name in ("slow", "acme")]
    assert listener.play(*old, then_seconds=600) == ["Low W: a in slow"]


def test_a_tenant_that_is_low_by_one_agent_is_not_told_in_the_minute_after_that_ones_end():
    listener, own, tenants = (
        Listener(notify_wait_seconds=2),
        event("w.low"),
        event("w.low", at(30), None),
    )
    ends = ending(own, at(70), "w.cleared"), ending(tenants, at(150), "w.cleared")
    titles = listener.play(own, tenants, *ends, then_seconds=600)
    assert titles == ["Low W: builder in acme", "Closed: Low W: builder in acme"]


def test_a_stored_condition_of_a_tenant_that_is_not_wanted_is_dropped_untold():
    listener = Listener(notify_tenants=("other",))
    opened = event("agent.dormant")
    listener.tracker.conditions[opened.id] = Condition(opened.type, opened, T0)
    assert listener.play(then_seconds=HOUR) == [] and not listener.tracker.conditions
