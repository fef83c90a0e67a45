"""From a call's arguments to a valid action. This is most of what a call costs its caller."""

import os
import random
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from fleetpulse.schemas.actions import KINDS, Action
from fleetpulse.schemas.canonical import is_canonical
from fleetpulse.schemas.rules import MAX_ACTION_BYTES, too_large
from fleetpulse.schemas.validation import action_from_mapping
from fleetpulse.streams.clock import now_ms

# Our own, since agents seed the global one. `os.urandom` would give up the GIL at every call.
_random = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


class Checked(NamedTuple):
    action: Action
    size: int
    """Bytes, as JSON."""


def check(fields: Mapping[str, Any]) -> Checked:
    """Read an action as a worker would, giving it an id and a time. Raises ValueError."""
    time_ms = now_ms()
    checked = _check_fast(fields, time_ms) or _check_with_coercion(fields, time_ms)
    if checked.size > MAX_ACTION_BYTES:
        raise too_large(checked.size)
    if checked.action.id is None:
        checked.action.id = new_id()
    return checked


def new_id() -> str:
    return _random.randbytes(12).hex()


def _check_fast(fields: Mapping[str, Any], time_ms: int) -> Checked | None:
    """The ordinary call, checked in C as the decoders do it."""
    if "time" in fields:
        return None
    try:
        action = msgspec.convert({**fields, "time": time_ms}, KINDS[fields["kind"]])
        return _with_size(action) if is_canonical(action) else None
    except (msgspec.ValidationError, UnicodeError):
        return None


def _check_with_coercion(fields: Mapping[str, Any], time_ms: int) -> Checked:
    if isinstance(moment := fields.get("time"), datetime):
        fields = {**fields, "time": moment.astimezone(UTC).isoformat()}
    return _with_size(action_from_mapping(fields, arrival_ms=time_ms))


def _with_size(action: Action) -> Checked:
    # A subclass of str, such as NumPy's, is the one thing left that msgspec cannot write.
    return Checked(action, len(msgspec.json.encode(action, enc_hook=str)))
