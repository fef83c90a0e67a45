from dataclasses import replace

import pytest
from msgspec import structs

from fleetpulse.schemas.times import DAY_MS, MINUTE_MS
from fleetpulse.schemas.vocabulary import DIMENSIONS
from fleetpulse.streams.reports.document import Finding
from fleetpulse.streams.reports.report.attention import attention_section
from fleetpulse.streams.reports.report.page import report
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import DEFAULTS, T0, act, tasks
from tests.support.documents import printed, snapshot_of

IDLE = act("status", state="idle")


def many(count, kind, **fields):
    return [act(kind, **fields) for _ in range(count)]


def dispatches(**counts):
    return [a for outcome, n in counts.items() for a in many(n, "dispatch", outcome=outcome)]


def assessment(*conditions, **scores):
    scores = dict.fromkeys(DIMENSIONS, 3) | scores
    fields = {"critical": list(DIMENSIONS), "conditions": list(conditions)}
    return act("maturity", family="coding", scores=scores, **fields)


def faulty_audit(count):
    return [*tasks("green", 40), *many(count, "receipt", faults=["orphan"])]


def findings(actions, after=0, settings=DEFAULTS):
    section = attention_section(snapshot_of(actions, settings, at=T0 + after))
    return [block for block in section.blocks if isinstance(block, Finding)]


def raised(title, *case):
    return [r for each in findings(*case) if each.title.startswith(title) for r in each.reasons]


def exchanges(accepted, rejected=()):
    sides = ((True, accepted), (False, rejected))
    return [act("interaction", p=p, accepted=side) for side, ps in sides for p in ps]


def wavering(decisions):
    replays = [
        act("replay", decision_id=str(n), decision=answer, expected="a")
        for n in range(decisions)
        for answer in "ab"
    ]
    return exchanges([0.9] * 20) + replays


def predictions(misses):
    return [act("prediction", predicted=0, observed=miss) for miss in misses]


def blind(retrospectives):
    return predictions([1, 2] * 20) + many(retrospectives, "retrospective", errors_found=0)


def updates(count, posterior):
    doubts = {"model_uncertainty": 1, "observation_uncertainty": 1}
    return many(count, "belief_update", prior=0, observation=1, posterior=posterior, **doubts)


WORKING, BLOCKED = [act("status", state="working")], [*tasks("blocked", 10), IDLE]
LENIENT = replace(DEFAULTS, w_low=0.1)

# The title, the reason, what raises it, and what just fails to.
CASES = [
    ("Dormant", "silent for 30 min", (WORKING, 30 * MINUTE_MS), (WORKING, 30 * MINUTE_MS - 1)),
    ("Governance", "under 0.5 for 7 days", (BLOCKED, 7 * DAY_MS), (BLOCKED, 7 * DAY_MS - 1)),
    ("Low W", "W 0.05 over 10 actions", (BLOCKED,), (tasks("blocked", 9),)),
    ("Low W", "audit is weakest, at 0.08", (faulty_audit(5),), (faulty_audit(4),)),
    (
        "Weak channel",
        "audit is 0.08 over 5 actions",
        (faulty_audit(5), 0, LENIENT),
        (faulty_audit(4), 0, LENIENT),
    ),
    (
        "Declining",
        "gate is at 0.",
        (tasks("green", 300) + tasks("reshape", 15),),
        (tasks("green", 300) + tasks("reshape", 1),),
    ),
    (
        "Repeat blocker",
        "2 blocks in 7 days",
        (dispatches(blocked=2), 7 * DAY_MS - 1),
        (dispatches(blocked=2), 7 * DAY_MS),
    ),
    ("Failing", "of its last", (dispatches(errored=9),), (dispatches(errored=2),)),
    ("High error", "5 of 10", (dispatches(clean=1, errored=1) * 5,), (dispatches(errored=9),)),
    (
        "High error",
        "in 30 days",
        (dispatches(errored=10), 8 * DAY_MS),
        (dispatches(errored=5, clean=6), 8 * DAY_MS),
    ),
    (
        "Adverse",
        "quality gap -0.1",
        (exchanges([0.8] * 15, [0.9] * 5),),
        (exchanges([0.8] * 14, [0.9] * 5),),
    ),
    ("Chaotic", "incoherence 1 over 8 decisions", (wavering(8),), (wavering(7),)),
    ("Toxic", "toxicity 0.4 over 20", (exchanges([0.6] * 20),), (exchanges([0.6] * 19),)),
    ("Toxic", "toxicity 0.4", (exchanges([0.6] * 20, [0.9]),), (exchanges([0.7] * 20, [0.9]),)),
    ("Drifting", "from 7 to 22", (predictions(range(30)),), (predictions(range(29)),)),
    ("Stagnating", "3 retrospectives found no error", (blind(3),), (blind(2),)),
    ("Thrashing", "bias +0.50", (updates(10, 1),), (updates(9, 1),)),
    ("Rigid", "bias -0.50", (updates(10, 0),), (updates(10, 0.35),)),
    (
        "Quality gate",
        "a p0 finding is open (leak)",
        ([act("finding", finding_id="leak", severity="p0", status="partial")],),
        ([act("finding", finding_id="leak", severity="p1", status="fail")],),
    ),
    (
        "Harness suspended",
        "coding is at M0",
        ([assessment("critical_violation")],),
        ([assessment(security=0)],),
    ),
    (
        "Stale",
        "coding was rated M3",
        ([assessment(), act("harness_change", reason="model")],),
        ([act("harness_change", reason="model"), assessment()],),
    ),
    (
        "Unused",
        "30 days ago",
        (dispatches(clean=5), 30 * DAY_MS),
        (dispatches(clean=5), 29 * DAY_MS),
    ),
    (
        "Unused",
        "30 days ago",
        (dispatches(clean=5), 30 * DAY_MS),
        (dispatches(clean=4), 30 * DAY_MS),
    ),
]


@pytest.mark.parametrize(("title", "reason", "enough", "short"), CASES, ids=[c[0] for c in CASES])
def test_a_concern_is_raised_on_enough_evidence_and_no_less(title, reason, enough, short):
    assert any(reason in each for each in raised(title, *enough)), findings(*enough)
    assert raised(title, *short) == []


def test_a_retired_agent_needs_no_attention():
    assert findings([*dispatches(blocked=2), act("status", state="retired")]) == []


def test_the_most_urgent_and_then_the_worst_come_first():
    actions = [
        *many(2, "dispatch", agent="a", outcome="blocked"),
        *many(3, "dispatch", agent="b", outcome="blocked"),
        act("status", agent="c", state="working"),
    ]
    dormant, blockers = findings(actions, DAY_MS)
    assert (dormant.rank, dormant.title, blockers.title) == (1, "Dormant", "Repeat blocker (2)")
    assert [reason[0] for reason in blockers.reasons] == ["b", "a"]


def test_the_suggested_command_is_quoted_for_a_shell():
    [low] = findings(tasks("blocked", 10, agent="-a $(b)"))
    assert low.command == "fleetpulse explain -- '-a $(b)'"


def test_a_tenant_is_named_only_when_it_says_more_than_one_agent():
    alone = [*BLOCKED, *exchanges([0.6] * 20)]
    together = [*alone, *(structs.replace(action, agent="other") for action in alone)]
    for title in ("Low W", "Toxic"):
        assert [reason.split(":")[0] for reason in raised(title, alone)] == ["builder"]
        assert raised(title, together)[0].startswith("tenant acme:")


def test_a_section_without_evidence_is_one_line_on_what_would_fill_it():
    snapshot = snapshot_of(dispatches(clean=1))
    out = printed(report(snapshot))
    assert [line for line in out.splitlines() if "Lifecycle" in line] == [
        "Lifecycle: send signals actions."
    ]
    partial = printed(report(replace(snapshot, partial=True)))
    assert "This answer is partial" in partial
    assert "Lifecycle" not in partial


def test_a_tenant_that_another_worker_holds_shows_its_agents():
    snapshot = snapshot_of(BLOCKED)
    agents = snapshot.tenants["acme"]["agents"]
    agents["builder"]["relevance"] = None
    out = printed(report(replace(snapshot, tenants={"acme": {"agents": agents}}, partial=True)))
    assert "builder: W 0.05" in out


def test_swarm_figures_are_shown_only_for_agents_with_a_regime():
    actions = [*exchanges([0.9] * 20), act("interaction", agent="rare", p=0.1, accepted=True)]
    swarm = printed(report(snapshot_of(actions))).split("SWARM, last 7 days")[1]
    assert "builder" in swarm
    assert "rare" not in swarm
    assert "Not shown: 1 agent with under 20 interactions." in swarm


def test_maturity_names_what_holds_it_down_and_the_next_step():
    out = printed(report(snapshot_of([assessment("unrehearsed_resume", recovery=2)])))
    assert "coding is held down by unrehearsed resume and recovery. For M3, add traces" in out


def test_thousands_of_agents_in_trouble_fit_a_few_screens():
    actions = [
        action
        for n in range(2000)
        for action in many(2, "dispatch", tenant=f"t{n % 8}", agent=f"a{n}", outcome="blocked")
    ]
    out = printed(report(snapshot_of(actions)))
    assert "Repeat blocker (2,000)" in out
    assert "and 1,992 more" in out
    assert "And 225 more agents" in out
    assert "Use --tenant to see t5, t6 and t7." in out
    assert out.count("\n") < 400


def test_a_whole_report_fits_80_columns():
    out = printed(report(snapshot_of(simulate(seed=3, end_ms=T0, per_day=4))), width=80)
    assert max(map(len, out.splitlines())) <= 80
    for expected in ("Lifecycle: stabilization", "MAST baseline", "amplification 4.4×", "███"):
        assert expected in out
