"""Brings entries of an older format up to date as they are restored.

An entry stays as it is in Kafka until it next changes, so one changelog may hold several formats.
"""

from math import nan
from typing import Any

from msgspec import Raw, msgpack

from fleetpulse.scorers.core import packed
from fleetpulse.scorers.core.days import MAX_WINDOW_DAYS
from fleetpulse.scorers.incidents.crashes import Crashes
from fleetpulse.scorers.incidents.detectors.crashes import CrashDetector
from fleetpulse.streams.engine.entries import FORMAT_VERSION

_OUTCOMES_IN_2, _ERRORED_IN_2 = 4, 2


def current_payload(kind: str, value: bytes) -> bytes:
    """A stored value without its version byte. Only agents need converting."""
    payload = value[1:]
    if kind != "agent" or value[0] == FORMAT_VERSION:
        return payload
    stored = msgpack.decode(payload)
    for convert in (_agent_1_to_2, _agent_2_to_3)[value[0] - 1 :]:
        convert(stored["state"])
    return msgpack.encode(stored)


def _agent_2_to_3(state: dict[str, Any]) -> None:
    """Format 3 has the incidents, and packs three lists to make room for them."""
    calibration, w = (state.get(model) or {} for model in ("calibration", "w"))
    if slips := w.get("slips"):
        slips[0] = msgpack.encode([Raw(slip) for slip in slips[0]])
    if "failures" in calibration:
        calibration["failures"] = msgpack.encode(calibration["failures"])
    if "recent" in calibration:
        recent, calibration["recent"] = calibration["recent"], bytearray()
        for each in recent:
            packed.push(calibration["recent"], each, len(recent))
    # An agent that always crashed now and then must not seem new.
    if counts := calibration.get("all_time"):
        detector = CrashDetector.after(sum(counts), counts[_ERRORED_IN_2])
        state["crashes"] = Crashes(detector=detector)


def _agent_1_to_2(state: dict[str, Any]) -> None:
    """Format 2 packs three lists, to save memory."""
    calibration, w = (state.get(model) or {} for model in ("calibration", "w"))
    if recent := calibration.get("recent"):
        calibration["recent"] = [day * _OUTCOMES_IN_2 + column for day, column in recent]
    if slips := w.get("slips"):
        slips[0] = [msgpack.encode(slip) for slip in slips[0]]
    if history := w.get("history"):
        _pack_days(history)


def _pack_days(history: dict[str, Any]) -> None:
    if daily := history.pop("daily", None):
        earlier = bytearray()
        for w in daily[:-1]:
            packed.push(earlier, nan if w is None else w, MAX_WINDOW_DAYS)
        history.update(day=history.get("day", 0), earlier=earlier, latest=daily[-1])
