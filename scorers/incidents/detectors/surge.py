"""Did failures surge somewhere in the window? A window-limited likelihood-ratio test.

Each failure is tried as the start of a change. "One ratio before it, and a far higher one since"
is weighed against "one ratio all along", fitted to everything, the suspect stretch included.
So a short past gives way to a few failures and a long one does not: a lucky start is no baseline.

The window limit is from Willsky and Jones (1976), and the mixture from Pollak and Siegmund (1975).
"""

from math import exp, log
from typing import NamedTuple

from fleetpulse.scorers.incidents.detectors.outcomes import Outcomes

_HOPED_FAILURES, _HOPED_COUNT = 0.6, 30.0
"""Pulls the ratio before a change towards 2%: a rise from there matters most."""
_POOR, _POOR_CAUTION = 0.2, 200.0
"""From a ratio above this, a rise needs more evidence: its trouble has been told once already."""


class Hypotheses(NamedTuple):
    floor: float
    """The lowest ratio that is ever expected, so that even a perfect record allows some slips."""
    rises: tuple[tuple[float, float], ...]
    """The changes tested for: the share of successes that turn into failures, and its weight."""
    caution: float = 0.0
    """The odds are divided by 1 + caution × the ratio: where failures are common, so is chance."""
    credit: tuple[float, float] = (0.0, 0.0)
    """Failures and outcomes that are taken to have come before the first."""


def surge(past: Outcomes, tested: Hypotheses, ceiling: float, least: int) -> tuple[float, int]:
    """The odds of the likeliest change that holds `least` failures or more, and its length.

    No ratio above `ceiling` passes for steady, however long it has lasted.
    """
    if past.window.bit_count() <= least:
        return 0.0, 0
    floor, rises, caution, credit = tested
    failures, count = past.totals()
    failures, count = failures + credit[0], count + credit[1]
    steady = min(max(failures / count, floor), ceiling)
    unchanged = _log_likelihood(failures, count, steady)

    best, failed = (0.0, 0), 0
    for length in range(1, past.size + 1):
        if not past.window >> (length - 1) & 1:
            continue
        failed += 1
        if failed < least:
            continue
        before = (failures - failed + _HOPED_FAILURES) / (count - length + _HOPED_COUNT)
        before = min(max(before, floor), ceiling)
        since = 0.0
        for rise, weight in rises:
            success = (1.0 - before) * (1.0 - rise)
            since += weight * (1.0 - success) ** failed * success ** (length - failed)
        odds = since * exp(_log_likelihood(failures - failed, count - length, before) - unchanged)
        best = max(best, (odds / (1.0 + _POOR_CAUTION * max(before - _POOR, 0.0)), length))
    return best[0] / (1.0 + caution * steady), best[1]


def _log_likelihood(failures: float, count: float, ratio: float) -> float:
    return failures * log(ratio) + (count - failures) * log(1.0 - ratio)
