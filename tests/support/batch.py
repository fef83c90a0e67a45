"""The agent formulas in their plainest form, over a whole history in arrival order.

They share no code with `scorers/`, and spell out the default settings.
"""

import statistics
from collections import Counter
from typing import Any

DAY = 86_400_000
SAID_ABOUT_IT = {"replay", "feedback", "skill_update", "profile"}

History = list[Any]


def days_since(time: int, now: int) -> int:
    return now // DAY - time // DAY


def within(history: History, days: int | None, now: int) -> History:
    return [a for a in history if days is None or days_since(a.time, now) < days]


def of_kind(history: History, *kinds: str) -> History:
    return [a for a in history if a.kind in kinds]


def signs_of_life(history: History) -> History:
    """The own actions that were not older than one before them."""
    signs: History = []
    for action in history:
        if action.kind not in SAID_ABOUT_IT and (not signs or action.time >= signs[-1].time):
            signs.append(action)
    return signs


def retires(action: Any) -> bool:
    return action.kind == "status" and action.state == "retired"


def is_retired(history: History) -> bool:
    return any(map(retires, signs_of_life(history)[-1:]))


def latest(history: History, field: str) -> Any:
    given = [getattr(a, field) for a in history if getattr(a, field, None) is not None]
    return given[-1] if given else None


def graded(action: Any, earlier: History) -> tuple[str, float] | None:
    match action.kind:
        case "task":
            base = {"green": 1, "yellow": 0.7, "reshape": 0.4, "blocked": 0}[action.verdict]
            return "gate", base * 0.8 ** (action.iterations - 1) * 0.5**action.p0_blocks
        case "dispatch" if action.outcome != "errored":
            return "gate", {"clean": 1, "partial": 0.5, "blocked": 0}[action.outcome]
        case "memory_write":
            kept = max(0, 6 - len(set(action.rules_broken))) / 6
            return "memory", kept / 2 if action.flagged else kept
        case "receipt":
            last = latest(earlier, "hash")
            gap = action.prev is not None and last is not None and action.prev != last
            return "audit", 0 if gap or action.faults else 1
        case "decision":
            return "decision", (1 + action.score) / 2
    return None


def channel_value(name: str, xs: list[float]) -> float:
    if name == "decision":
        xs = [x for place, x in enumerate(xs) for _ in range(_times_applied(xs[: place + 1]))]
    weights = [0.5 ** (age / 20) for age in reversed(range(len(xs)))]
    return (sum(w * x for w, x in zip(weights, xs, strict=True)) + 0.5) / (sum(weights) + 1)


def _times_applied(xs: list[float]) -> int:
    return max(
        k
        for k in (1, 2, 3)
        if k == 1 or (len(xs) >= k and (min(xs[-k:]) > 0.5 or max(xs[-k:]) < 0.5))
    )


def w_of(held: dict[str, list[float]]) -> dict[str, Any] | None:
    """W, from the values that each channel holds."""
    if not held:
        return None
    values = {name: channel_value(name, xs) for name, xs in held.items()}
    counting = [name for name, xs in held.items() if len(xs) >= 5]
    return {
        "score": statistics.geometric_mean(values[name] for name in counting or held),
        "provisional": sum(len(held[name]) for name in counting) < 10,
        "actions": sum(map(len, held.values())),
        **values,
    }


def calibration(history: History, days: int | None, now: int) -> dict[str, Any]:
    dispatches = of_kind(history, "dispatch")
    outcomes = [a.outcome for a in within(dispatches, days, now)]
    count, total = Counter(outcomes), len(outcomes)
    judged = total - count["errored"]
    return {
        "total": total,
        **{outcome: count[outcome] for outcome in ("clean", "blocked", "errored", "partial")},
        "ratio": count["clean"] / judged if judged else None,
        "error_ratio": count["errored"] / total if total else None,
        "repeat_blocker": count["blocked"] >= 2,
        "last_30d": len(within(dispatches, 30, now)),
        "last_7d": len(within(dispatches, 7, now)),
    }


def recent(history: History, days: int | None, now: int) -> str:
    last = Counter(a.outcome[0] for a in within(of_kind(history, "dispatch"), days, now)[-10:])
    return " ".join(f"{letter}{last[letter]}" for letter in "cbep")


def failing_pairs(fleet: dict[str, History], days: int | None, now: int) -> list[dict[str, Any]]:
    pairs: Counter[tuple[str, str]] = Counter()
    for agent, history in fleet.items():
        failed = [a for a in of_kind(history, "dispatch") if a.outcome != "clean"][-100:]
        pairs.update((agent, (a.task or "")[:40]) for a in within(failed, days, now))
    worst = sorted(pairs, key=lambda pair: (-pairs[pair], pair))[:3]
    return [{"agent": agent, "task": task, "count": pairs[agent, task]} for agent, task in worst]


def blend(*parts: tuple[float | None, float]) -> float | None:
    known = [(value, weight) for value, weight in parts if value is not None]
    return statistics.fmean(*zip(*known, strict=True)) if known else None


def relevance(
    fleet: dict[str, History], phase: str | None, project_type: str | None, now: int
) -> dict[str, dict[str, Any]]:
    """The RS of each agent on the roster."""
    roster = {
        agent: history
        for agent, history in fleet.items()
        if of_kind(history, "task", "dispatch", "profile") and not is_retired(history)
    }
    raws = {agent: _raw_usage(history, now) for agent, history in roster.items()}
    used = [raw for raw in raws.values() if raw > 0]
    q = statistics.quantiles(used, method="inclusive")[2] if len(used) > 1 else sum(used)
    cards = {}
    for agent, history in roster.items():
        usage = min(100, 100 * raws[agent] / q) if used else None
        affinity = _affinity(history, phase, project_type)
        heard = [a.sentiment for a in within(of_kind(history, "feedback"), 90, now)]
        net = heard.count("positive") - 1.5 * heard.count("negative")
        feedback = max(0, 100 * net / len(heard)) if heard else 50
        ages = [days_since(a.time, now) for a in of_kind(history, "journal", "skill_update")]
        freshness = max(0, 100 - 1.5 * min(ages)) if ages else None
        score = blend((usage, 0.4), (affinity, 0.25), (feedback, 0.2), (freshness, 0.15))
        if not heard and (usage, affinity, freshness) == (None, None, None):
            score = None
        cards[agent] = {
            "score": score,
            "status": None if score is None else _status(score),
            "usage": usage,
            "affinity": affinity,
            "feedback": feedback,
            "freshness": freshness,
        }
    return cards


def _raw_usage(history: History, now: int) -> float:
    calls = of_kind(history, "task", "dispatch")
    return sum(w * len(within(calls, n, now)) for w, n in ((0.5, 30), (0.3, 60), (0.2, 90)))


def _affinity(history: History, phase: str | None, project_type: str | None) -> float | None:
    dominant, supporting = latest(history, "dominant_phases"), latest(history, "supporting_phases")
    by_phase = by_type = None
    if phase and (dominant, supporting) != (None, None):
        by_phase = 100 if phase in (dominant or []) else 60 if phase in (supporting or []) else 30
    if project_type and (types := latest(history, "type_affinity")) is not None:
        levels = {name.lower(): level for name, level in types.items()}
        level = levels.get(project_type.lower(), levels.get("*", "low"))
        by_type = {"high": 100, "medium": 50, "low": 10}[level]
    return blend((by_phase, 0.6), (by_type, 0.4))


def _status(score: float) -> str:
    rounded = int(round(score, 9) + 0.5)
    return ("sunset", "declining", "dormant", "stable", "active", "active")[rounded // 20]
