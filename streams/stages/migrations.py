"""Brings entries of an older format up to date as they are restored.

An entry stays as it is in Kafka until it next changes, so one changelog may hold several formats.
"""

from math import nan
from typing import Any

from msgspec import msgpack

from fleetpulse.scorers.core import packed
from fleetpulse.scorers.core.days import MAX_WINDOW_DAYS

_OUTCOMES_IN_2 = 4


def current_payload(kind: str, value: bytes) -> bytes:
    """A stored value without its version byte. Formats 1 and 2 differ only in agents."""
    return _agent_1_to_2(value[1:]) if (kind, value[0]) == ("agent", 1) else value[1:]


def _agent_1_to_2(value: bytes) -> bytes:
    """Format 2 packs three lists, to save memory."""
    stored = msgpack.decode(value)
    calibration, w = (stored["state"].get(model) or {} for model in ("calibration", "w"))
    if recent := calibration.get("recent"):
        calibration["recent"] = [day * _OUTCOMES_IN_2 + column for day, column in recent]
    if slips := w.get("slips"):
        slips[0] = [msgpack.encode(slip) for slip in slips[0]]
    if history := w.get("history"):
        _pack_days(history)
    return msgpack.encode(stored)


def _pack_days(history: dict[str, Any]) -> None:
    if daily := history.pop("daily", None):
        earlier = bytearray()
        for w in daily[:-1]:
            packed.push(earlier, nan if w is None else w, MAX_WINDOW_DAYS)
        history.update(day=history.get("day", 0), earlier=earlier, latest=daily[-1])
