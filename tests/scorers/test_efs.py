from random import Random
from statistics import mean

import pytest

from fleetpulse.schemas.actions import AgentAction
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS, parse_time
from fleetpulse.scorers.efs.register import Register
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import DEFAULTS, T0, act, of_type, signals, tasks, timeline


def efs(*actions, at=None, settings=DEFAULTS):
    return replay(actions, settings, at=at).tenants["acme"]["efs"]


def events(*actions, days):
    return of_type(replay(actions, DEFAULTS, at=T0 + days * DAY_MS).transitions, "efs.")


def p0(status, time=T0, name="f1"):
    return act("finding", time, finding_id=name, severity="p0", status=status)


def blend(*parts):
    known = [(value, weight) for value, weight in parts if value is not None]
    return sum(v * w for v, w in known) / sum(w for _, w in known) if known else None


def percent(flags):
    flags = list(flags)
    return 100 * sum(flags) / len(flags) if flags else None


def batch_dimensions(actions, today, last_change):
    """The formulas, on the whole list of actions."""

    def of(*kinds, days=10**6):
        return [a for a in actions if a.kind in kinds and today - a.time // DAY_MS < days]

    def latest(kind, name, agent=None):
        given = [a for a in of(kind) if getattr(a, "agent", None) == agent]
        return next((getattr(a, name) for a in given[::-1] if getattr(a, name) is not None), None)

    def fade(days):
        return 100 * max(0, 1 - days / 30)

    last_own = {a.agent: a for a in actions if isinstance(a, AgentAction) and a.own}
    retired = {name for name, a in last_own.items() if getattr(a, "state", "") == "retired"}
    roster = {a.agent for a in of("task", "dispatch", "profile")} - retired

    needs = {a.task_type for a in of("need", days=90)}
    served = {a.task_type for a in of("task", "dispatch", days=90)} - {None}
    coverage = percent(name in served for name in needs | served) if needs else None

    coherence = blend(
        (percent(a.success for a in of("chain", days=90)), 0.6),
        (percent(a.quality for a in of("handoff", days=90)), 0.4),
    )
    if coherence and latest("project", "topology") == "independent":
        coherence = min(60, coherence)

    calls = [a.agent for a in of("task", "dispatch", days=30) if a.agent in roster]
    target = latest("project", "weekly_invocation_target")
    journalled = {a.agent for a in of("journal", days=30)}
    activity = blend(
        (percent(name in calls for name in roster), 0.4),
        (target and min(100, 100 * len(calls) * 7 / 30 / target), 0.3),
        (percent(name in journalled for name in set(calls)), 0.3)
        if roster & {a.agent for a in of("journal")}
        else (None, 0),
    )

    cycles = [a.score for a in of("uqs")][-3:]
    trend = None
    if len(cycles) == 3:
        trend = 100 if cycles[2] > 1.05 * cycles[0] else 20 if cycles[2] < 0.95 * cycles[0] else 60
    findings = {a.finding_id: a for a in of("finding")}.values()
    closed = trend == 20 or any(a.severity == "p0" and a.status != "pass" for a in findings)
    positive = percent(a.sentiment == "positive" for a in of("feedback", days=90))
    health = latest("project", "health_score")
    quality = blend((trend, 0.4), (positive, 0.3), (50 if health is None else health, 0.3))
    if closed:
        quality = min(40, quality)
    elif (trend, positive, health) == (None, None, None):
        quality = None

    response = None
    if last_change and today - (changed := parse_time(last_change["time"]) // DAY_MS) < 90:
        phases = {name: latest("profile", "dominant_phases", name) or () for name in roster}
        if suited := {name for name in roster if last_change["to"] in phases[name]}:
            used = [a.time // DAY_MS for a in of("task", "dispatch") if a.agent in suited]
            response = fade(min([day for day in used if day >= changed] + [today]) - changed)
    updates = [today - a.time // DAY_MS for a in of("affinity_update")]
    adaptability = blend(
        (fade(min(updates)) if updates else None, 0.3),
        (response, 0.4),
        (percent({a.gap_id: a.filled for a in of("gap")}.values()), 0.3),
    )
    return {
        "coverage": coverage,
        "coherence": coherence,
        "activity": activity if of("task", "dispatch") else None,
        "quality": quality,
        "adaptability": adaptability,
    }


@pytest.mark.parametrize("seed", range(12))
def test_it_equals_the_batch_formulas(seed):
    rng = Random(seed)
    history = simulate(seed=seed, end_ms=T0, per_day=1)
    left_out = rng.sample(sorted({a.kind for a in history} - {"status"}), rng.randrange(12))
    at = T0 + rng.randrange(-100, 80) * DAY_MS
    actions = [a for a in history if a.time <= at and a.kind not in left_out]
    tenant = replay(actions, DEFAULTS, at=at).tenants["acme"]
    changes = (tenant["lifecycle"] or {}).get("history") or [None]
    expected = batch_dimensions(actions, at // DAY_MS, changes[-1])
    assert tenant["efs"]["dimensions"] == pytest.approx(expected)
    weights = (0.25, 0.2, 0.2, 0.2, 0.15)
    pairs = list(zip(expected.values(), weights, strict=True))
    assert tenant["efs"]["score"] == pytest.approx(blend(*pairs))
    assert tenant["efs"]["evidence"] == pytest.approx(sum(w for v, w in pairs if v is not None))


def test_no_evidence_is_no_section_and_little_is_no_grade():
    assert efs(act("heartbeat")) is None
    two = [*tasks("green", 1), act("handoff", quality=0.69)]
    assert (efs(*two)["score"], efs(*two)["grade"]) == (pytest.approx(84.5), None)
    assert efs(*two, act("project", health_score=84.5))["grade"] == "A"  # half rounds up
    assert efs(*two, act("project", health_score=84.4))["grade"] == "B"


@pytest.mark.parametrize(
    ("last", "trend"), [(84.01, "improving"), (84, "stable"), (76, "stable"), (75.99, "declining")]
)
def test_the_uqs_trend_has_a_margin(last, trend):
    card = efs(*(act("uqs", score=score) for score in (1, 80, 500, last)))
    assert card["uqs"]["trend"] == trend
    assert card["gate"] == ["uqs_declining"] * (trend == "declining")


def test_the_gate_caps_quality_and_findings_stand_beside_it():
    healthy = act("project", health_score=100)
    card = efs(healthy, p0("pass"), p0("partial"), p0("pass", name="f2"))
    assert (card["dimensions"]["quality"], card["gate"], card["open_p0"]) == (
        40,
        ["open_p0"],
        ["f1"],
    )
    assert card["findings"]["p0"] == {"pass": 1, "partial": 1, "fail": 0}
    p1 = act("finding", finding_id="f3", severity="p1", status="fail")
    assert efs(healthy, p1)["dimensions"]["quality"] == 100


def test_the_gate_is_announced_at_the_days_end():
    closed, opened = events(p0("fail"), p0("pass", T0 + 2 * DAY_MS), days=9)
    assert (closed.type, closed.time, closed.to) == ("efs.gate", T0 + DAY_MS, "closed")
    assert (opened.time, opened.to, opened.resolves) == (T0 + 3 * DAY_MS, "open", closed.id)
    assert events(p0("fail"), p0("pass", T0 + DAY_MS - 1), days=9) == []


def health(*scores_by_day):
    return [act("project", T0 + day * DAY_MS, health_score=score) for day, score in scores_by_day]


def test_a_drop_of_ten_in_a_week_fires_once_until_it_has_cleared():
    fired = events(*health((0, 90), (7, 80), (20, 70)), days=40)
    assert timeline(fired) == [("efs.dropped", T0 + day * DAY_MS) for day in (8, 21)]
    assert (fired[0].trigger, fired[0].value, fired[0].details["week_ago"]) == ("ET-05", 80, 90)
    assert events(*health((0, 90), (7, 80.01)), days=40) == []
    assert events(*health((0, 90), (7, 85), (14, 80)), days=40) == []


def test_a_drop_after_a_long_rest_is_still_seen():
    assert len(events(*health((0, 90), (400, 80)), days=402)) == 1


@pytest.mark.parametrize(
    ("day", "score", "trend"), [(7, 55, "up"), (7, 54.9, "flat"), (7, 45, "down"), (6, 0, None)]
)
def test_the_trend_is_against_a_week_ago(day, score, trend):
    assert efs(*health((0, 50), (day, score)))["trend"] == trend


def test_failures_with_no_cause_are_shared_out_by_the_baseline():
    failures = [act("chain", success=False, failure=f) for f in ("verification", None, None)]
    card = efs(*failures, act("chain", success=True), act("project", topology="hybrid"))
    counts = [each["count"] for each in card["chains"]["causes"].values()]
    assert counts == pytest.approx([0.836, 0.738, 1.426])
    assert mean(each["share"] for each in card["chains"]["causes"].values()) == pytest.approx(1 / 3)
    assert card["error_amplification"] == 5.1


def test_independent_agents_cap_coherence():
    actions = [act("chain", success=True), act("project", topology="independent")]
    assert efs(*actions)["dimensions"]["coherence"] == 60


def test_a_suited_agent_that_is_not_used_counts_the_days_so_far():
    actions = [act("profile", dominant_phases=["production"]), signals(production=8)]
    assert efs(*actions, at=T0 + 6 * DAY_MS)["dimensions"]["adaptability"] == pytest.approx(80)


def test_an_open_p0_past_the_cap_closes_the_gate_and_can_open_it():
    settings = ScoringSettings(max_open_findings=2)
    minor = [act("finding", finding_id=f"m{n}", severity="p3", status="fail") for n in range(5)]
    result = replay([*minor, p0("fail")], settings)
    assert result.tenants["acme"]["efs"]["gate"] == ["open_p0"]
    assert result.tenants["acme"]["efs"]["findings"]["p3"]["fail"] == 5
    assert result.overflow == {"max_open_findings": 4}
    assert efs(*minor, p0("fail"), p0("pass"), settings=settings)["gate"] == []


def test_a_register_stays_bounded_and_loses_no_count():
    register = Register()
    for number in range(3000):
        register.put(str(number), "x", is_open=number % 3 > 0, cap=5, vital=number % 3 == 1)
    assert (len(register.open), len(register.closed), len(register.vital)) == (5, 5, 500)
    assert register.counts() == {"x": 3000}


def test_task_types_past_the_cap_wait_for_an_old_one_to_expire():
    needs = [act("need", T0 + day * DAY_MS, task_type=f"t{day}") for day in (0, 50, 89, 90)]
    result = replay(needs, ScoringSettings(max_task_types=2))
    assert result.tenants["acme"]["efs"]["uncovered"] == ["t50", "t90"]
    assert result.overflow == {"max_task_types": 1}
