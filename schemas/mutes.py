"""Mutes: what nobody is to be told about, and until when."""

from collections.abc import Iterable
from itertools import product
from typing import Any, Literal, NamedTuple

from msgspec import Struct, json

from fleetpulse.schemas.times import format_time


class Scope(NamedTuple):
    """None matches anything. A tenant's own concerns have no agent, so only None matches those."""

    tenant: str | None = None
    agent: str | None = None
    concern: str | None = None

    @property
    def key(self) -> bytes:
        """In the compacted topic, so a new mute replaces an older one of the same scope."""
        return json.encode(self)

    def __str__(self) -> str:
        tenant = f"tenant {self.tenant}" if self.tenant else "every tenant"
        subject = f"{self.agent} in {tenant}" if self.agent else tenant
        return f"{self.concern} for {subject}" if self.concern else subject


class Mute(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    tenant: str | None = None
    agent: str | None = None
    concern: str | None = None
    since: int
    until: int
    note: str = ""

    @property
    def scope(self) -> Scope:
        return Scope(self.tenant, self.agent, self.concern)

    def card(self) -> dict[str, Any]:
        times = {"since": format_time(self.since), "until": format_time(self.until)}
        return {**self.scope._asdict(), **times, "note": self.note}


class Mutes:
    """It never changes, so any thread may read it. A mute ends with no record to say so."""

    def __init__(self, mutes: Iterable[Mute] = ()) -> None:
        self._by_scope = {each.scope: each for each in mutes}

    def active(self, now: int) -> list[Mute]:
        """The first to end comes first."""
        held = (each for each in self._by_scope.values() if each.until > now)
        return sorted(held, key=lambda each: (each.until, each.scope.key))

    def of(self, scope: Scope, now: int) -> Mute | None:
        mute = self._by_scope.get(scope)
        return mute if mute and mute.until > now else None

    def covering(self, tenant: str, agent: str | None, concern: str, now: int) -> Mute | None:
        """Of those that cover this concern, the last to end."""
        if not self._by_scope:
            return None
        scopes = product((tenant, None), (agent, None), (concern, None))
        found = (mute for scope in scopes if (mute := self.of(Scope(*scope), now)))
        return max(found, key=lambda each: each.until, default=None)
