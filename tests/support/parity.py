"""Comparing a live run with `score` on the same actions."""

import math

from msgspec import structs

from fleetpulse.schemas.times import parse_time
from fleetpulse.scorers.replay import replay

# A tenant's events are judged by the clock, so an import raises none of them for the past.
_CLOCK_JUDGED = {"relevance.changed", "relevance.unused"}
_FROM_AN_ACTION = {"lifecycle.transition", "maturity.changed", "maturity.reassess"}
FROM_REPORTS = {"tool.failing", "tool.recovered", "tenant.outage", "tenant.recovered"}
_TENANT_HISTORY = (("w", "band"), ("w", "seconds_below"), ("efs", "trend"), ("efs", "week_ago"))


def differences(live, expected, path=""):
    """Where two scorecards differ."""
    if isinstance(live, dict) and isinstance(expected, dict):
        for key in sorted({*live, *expected}):
            yield from differences(
                live.get(key, "absent"), expected.get(key, "absent"), f"{path}/{key}"
            )
    elif isinstance(live, list) and isinstance(expected, list) and len(live) == len(expected):
        for index, pair in enumerate(zip(live, expected, strict=True)):
            yield from differences(*pair, f"{path}/{index}")
    elif isinstance(live, float) and isinstance(expected, float):
        # Each partition has its own clock, and a running episode is read off that.
        slack = 10 if path.endswith("seconds_below") else 1e-9
        if not math.isclose(live, expected, abs_tol=slack):
            yield path, live, expected
    elif live != expected:
        yield path, live, expected


def score_differences(scorecard, actions, settings):
    expected = replay(actions, settings, at=parse_time(scorecard["at"])).tenants
    return tenant_differences(scorecard["tenants"], expected)


def tenant_differences(live, expected):
    skipped = {f"/{name}/{a}/{b}" for name in expected for a, b in _TENANT_HISTORY}
    found = differences(_timeless(live), _timeless(expected))
    return [each for each in found if each[0] not in skipped]


def _timeless(tenants):
    """Without the tenants' concerns that the clock judges, and the reasons that it ages."""

    def agent(card):
        return card | {"concerns": [each | {"reason": None} for each in card["concerns"]]}

    return {
        name: card
        | {
            "concerns": [each for each in card["concerns"] if each["name"] in FROM_REPORTS],
            "agents": {key: agent(each) for key, each in card["agents"].items()},
        }
        for name, card in tenants.items()
    }


def replayable(transitions):
    """The events that a file and a stream must agree on, in a form that compares."""
    kept = [
        structs.replace(each, emitted=None)
        for each in transitions
        if each.type not in _CLOCK_JUDGED
        and (each.agent or each.type in _FROM_AN_ACTION | FROM_REPORTS)
    ]
    return sorted(kept, key=lambda each: (each.time, each.id))
