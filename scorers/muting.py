"""Checks a request for a mute, from the command line or over HTTP."""

from fleetpulse.schemas.coercion import as_name
from fleetpulse.schemas.mutes import Mute, Mutes, Scope
from fleetpulse.schemas.refusal import quote, suggest
from fleetpulse.schemas.times import DAY_MS, SECOND_MS
from fleetpulse.scorers.catalog import CONCERN_NAMED, CONCERNS, CONCERNS_OF

MAX_DAYS = 90
MAX_NOTE_CHARS = 500
MAX_MUTES = 1000
"""Each is a series on every worker."""

_NAMES = {name: name for name in CONCERN_NAMED}
_ALERT_NAMES = {each.alert.name.lower(): each.name for each in CONCERNS if each.alert}


def scope_of(tenant: str | None, agent: str | None, concern: str | None) -> Scope:
    """A concern may go by its alert's name. Raises ValueError, as `new_mute` does."""
    if tenant is None and agent is None and concern is None:
        raise ValueError("name an agent, a tenant or a concern")
    if concern is not None:
        given, concern = concern, (_NAMES | _ALERT_NAMES).get(concern.strip().lower())
        if concern is None:
            hint = suggest(given, _NAMES) or f"; there are {', '.join(sorted(_NAMES))}"
            raise ValueError(f"there is no concern {quote(given)}{hint}")
        if agent is not None and concern not in CONCERNS_OF["agent"]:
            raise ValueError(f"{concern} is a tenant's concern, so leave the agent out")
    return Scope(
        None if tenant is None else as_name("tenant", tenant),
        None if agent is None else as_name("agent", agent),
        concern,
    )


def new_mute(scope: Scope, seconds: float, note: str, now: int, held: Mutes) -> Mute:
    if not SECOND_MS <= seconds * SECOND_MS <= MAX_DAYS * DAY_MS:
        raise ValueError(f"a mute lasts from a second to {MAX_DAYS} days")
    if len(note) > MAX_NOTE_CHARS:
        raise ValueError(f"the note has {len(note):,} characters, over {MAX_NOTE_CHARS}")
    if sum(each.scope != scope for each in held.active(now)) >= MAX_MUTES:
        raise ValueError(f"there are {MAX_MUTES:,} mutes already: mute a tenant or a concern")
    return Mute(
        **scope._asdict(),
        since=now,
        until=now + round(seconds * SECOND_MS),
        note=note.strip().encode(errors="replace").decode(),
    )
