"""Each check looks at the card of an agent or a tenant, and yields what is wrong with it.

A check stays quiet on too little evidence, such as a provisional W or a handful of dispatches.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from fleetpulse.schemas.times import format_duration, parse_time
from fleetpulse.scorers.core.maths import settled
from fleetpulse.scorers.efs import GATE_REASONS
from fleetpulse.scorers.model import Card
from fleetpulse.streams.reports.agent_table import w_text
from fleetpulse.streams.reports.figures import falls, listed, minute, percent, words
from fleetpulse.streams.reports.snapshot import Snapshot
from fleetpulse.streams.reports.text import counted

# As in the alert rules.
_WEAK_CHANNEL = 0.3
_HIGH_ERROR_RATIO = 0.5
_MIN_DISPATCHES = 10


class Trouble(NamedTuple):
    severity: float
    """Orders the troubles of one check, the greatest first."""
    reason: str


Check = Callable[[Card, Snapshot], Iterator[Trouble]]


def dormant(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    if (liveness := card.get("liveness")) and liveness["state"] == "dormant":
        seen = liveness["last_seen"]
        reason = f"silent for {snapshot.since(seen)}, since {minute(seen)}"
        yield Trouble(-parse_time(seen), reason)


def in_band(band: str) -> Check:
    def check(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
        w = card.get("w")
        # The W of a tenant with one agent is that agent's, which has a line of its own.
        if w and w["band"] == band and w.get("agents") != 1:
            seconds = w["seconds_below"]
            spell = f"for {format_duration(seconds)}" if seconds else "since just now"
            reason = f"{_w_with_sample(w)}, under {snapshot.settings.w_low:g} {spell}"
            if len(channels := _counting(w, snapshot)) > 1:
                weakest = min(channels, key=channels.__getitem__)
                reason += f"; {weakest} is weakest, at {w_text(channels[weakest])}"
            yield Trouble(-w["score"], reason)

    return check


def declining(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    if (w := _unalarmed_w(card)) and w["declining"]:
        yield Trouble(-w["score"], f"{falls(w['declining_channels'])}; {_w_with_sample(w)}")


def weak_channel(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    if w := _unalarmed_w(card):
        for name, value in _counting(w, snapshot).items():
            if settled(value) < _WEAK_CHANNEL:
                sample = counted(w["channel_actions"][name], "action")
                reason = f"{name} is {w_text(value)} over {sample}, while W is {w_text(w['score'])}"
                yield Trouble(-value, reason)


def repeat_blocker(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    settings, record = snapshot.settings, card.get("calibration")
    if record and record["recent_blocks"] >= settings.repeat_blocker_blocks:
        blocks, days = record["recent_blocks"], settings.repeat_blocker_days
        reason = f"{counted(blocks, 'block')} in {counted(days, 'day')}"
        if window := record["windows"].get(f"{days}d"):
            reason += f", out of {counted(window['total'], 'dispatch', 'dispatches')}"
        yield Trouble(blocks, reason)


def erroring(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    """Judged on the last week, or on the last month if the week holds too few dispatches."""
    for days in (7, 30) if card.get("calibration") else ():
        window = card["calibration"]["windows"][f"{days}d"]
        if window["total"] >= _MIN_DISPATCHES:
            if (ratio := window["error_ratio"]) >= _HIGH_ERROR_RATIO:
                count = f"{window['errored']:,} of {window['total']:,} dispatches"
                yield Trouble(ratio, f"{count} errored in {days} days ({percent(ratio)})")
            return


def gate_closed(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    if (efs := card.get("efs")) and efs["gate"]:
        yield Trouble(len(efs["gate"]), gate_reasons(efs))


def gate_reasons(efs: Card) -> str:
    evidence = {
        "uqs_declining": ", ".join(f"{score:g}" for score in efs["uqs"]["cycles"]),
        "open_p0": ", ".join(efs["open_p0"]),
    }
    return listed(f"{GATE_REASONS[reason]} ({evidence[reason]})" for reason in efs["gate"])


def suspended(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    for family, assessment in (card.get("maturity") or {}).items():
        if assessment["suspended"]:
            yield Trouble(0, f"{family} is at M0 while a critical policy violation is open")


def stale(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    for family, assessment in (card.get("maturity") or {}).items():
        if assessment["stale"] and not assessment["suspended"]:
            level, change = assessment["level"], words(assessment["stale_reason"])
            yield Trouble(level, f"{family} was rated M{level} before a change ({change})")


def unused(card: Card, snapshot: Snapshot) -> Iterator[Trouble]:
    days = card["relevance"]["evidence"]["days_since_invoked"] if card.get("relevance") else None
    if days is not None and days >= snapshot.settings.rs_unused_days:
        yield Trouble(days, f"last invoked {counted(days, 'day')} ago")


def _unalarmed_w(card: Card) -> Card | None:
    """An agent's W that rests on enough actions, and is not already reported as low."""
    w: Card | None = card.get("w")
    return w if w and "channels" in w and not w["provisional"] and w["band"] == "ok" else None


def _counting(w: Card, snapshot: Snapshot) -> dict[str, float]:
    held, least = w.get("channel_actions", {}), snapshot.settings.w_channel_min_actions
    return {name: w["channels"][name] for name, actions in held.items() if actions >= least}


def _w_with_sample(w: Card) -> str:
    sample = counted(w["actions"], "action") if "actions" in w else counted(w["agents"], "agent")
    return f"W {w_text(w['score'])} over {sample}"
