"""The rules for an action that a field's type cannot state. Each raises Refused."""

from collections.abc import Callable
from typing import Any

from fleetpulse.schemas.actions import Action, BeliefUpdate, Maturity
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.times import MAX_TIME_MS, MINUTE_MS, format_time, parse_time, usual_time
from fleetpulse.schemas.vocabulary import DIMENSIONS

MAX_ACTION_BYTES = 64 * 1024
MAX_AHEAD_MS = 10 * MINUTE_MS


def too_large(size: int) -> Refused:
    return Refused("too_large", f"the action has {size:,} bytes, over the limit of 64 KiB")


def action_time(written: object, arrival_ms: int | None) -> int:
    """When an action happened, from what its `time` field holds and when it arrived."""
    time_ms = usual_time(written) if type(written) is str else None
    if time_ms and arrival_ms and time_ms <= arrival_ms:
        return time_ms
    if written is None:
        if arrival_ms is None:
            raise Refused("missing_field", "time is missing")
        return checked_time(arrival_ms, None)
    try:
        time_ms = time_ms or parse_time(written)
    except ValueError as error:
        raise Refused("invalid_value", f"time {error}") from None
    return checked_time(time_ms, arrival_ms)


def checked_time(time_ms: int, arrival_ms: int | None) -> int:
    if not 0 <= time_ms <= MAX_TIME_MS:
        raise Refused("invalid_value", f"time {time_ms} ms is outside the years 1970 to 9999")
    if arrival_ms is not None and time_ms > arrival_ms + MAX_AHEAD_MS:
        raise Refused(
            "future_time",
            f"time {format_time(time_ms)} is more than 10 minutes after the action arrived "
            f"({format_time(max(arrival_ms, 0))})",
        )
    return time_ms


def _check_uncertainties(action: BeliefUpdate) -> None:
    if action.model_uncertainty == action.observation_uncertainty == 0:
        raise Refused(
            "invalid_value", "model_uncertainty and observation_uncertainty must not both be 0"
        )


def _check_dimensions(action: Maturity) -> None:
    if missing := [name for name in DIMENSIONS if name not in action.scores]:
        raise Refused("missing_field", f"scores lacks {', '.join(missing)}")


RULES: dict[type[Action], Callable[[Any], None]] = {
    BeliefUpdate: _check_uncertainties,
    Maturity: _check_dimensions,
}
