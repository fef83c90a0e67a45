"""`/v1/concerns`: what needs attention, and the mute that covers each concern."""

from functools import cache

from aiohttp import web

from fleetpulse.schemas.mutes import Mutes
from fleetpulse.scorers.attention import Attention, Entry, IsMuted, case_of
from fleetpulse.scorers.catalog import CONCERN_NAMED
from fleetpulse.scorers.concerns import ConcernCard
from fleetpulse.scorers.declaration import Case
from fleetpulse.scorers.model import Card
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.engine.slices import in_chunks
from fleetpulse.streams.serve.http import query
from fleetpulse.streams.serve.http.common import LOCAL_STATE
from fleetpulse.streams.serve.http.fleet_reads import from_fleet
from fleetpulse.streams.serve.readmodel.model import Fleet

routes = web.RouteTableDef()

_DEFAULT_LIMIT = 5


class MutesNow:
    """The mutes at one instant, so that an answer's order, counts and cases agree."""

    def __init__(self, request: web.Request) -> None:
        self._mutes: Mutes = request.app[LOCAL_STATE].mutes.mutes
        self._now = now_ms()

    def card(self, tenant: str, agent: str | None, concern: str) -> Card | None:
        mute = self._mutes.covering(tenant, agent, concern, self._now)
        return mute.card() if mute else None

    def over(self, tenant: str, agent: str, concerns: list[ConcernCard]) -> dict[str, Card]:
        """By the name of each concern that is muted."""
        names = (each["name"] for each in concerns)
        return {name: mute for name in names if (mute := self.card(tenant, agent, name))}

    def test(self) -> IsMuted | None:
        """Quick enough for every case of a large fleet. None if nothing is muted."""
        if not (active := self._mutes.active(self._now)):
            return None
        named = {mute.agent for mute in active}

        @cache
        def covered(tenant: str, agent: str | None, concern: str) -> bool:
            return self._mutes.covering(tenant, agent, concern, self._now) is not None

        # A tenant's agents that no mute names all fare alike.
        return lambda tenant, agent, name: covered(tenant, agent if agent in named else None, name)


@routes.get("/v1/concerns")
@from_fleet("list")
async def _concerns(request: web.Request, fleet: Fleet) -> Card:
    tenant, only = query.name(request, "tenant"), query.choice(request, "concern", CONCERN_NAMED)
    start, mutes = query.offset(request), MutesNow(request)
    stop = start + query.limit(request, _DEFAULT_LIMIT)
    own = {row.tenant: row.cases for row in await fleet.tenant_rows(tenant)}
    attention = Attention(own, stop, mutes.test())
    async for rows in in_chunks(await fleet.rows(tenant)):
        for row in rows:
            if row.cases:
                attention.add(row.tenant, row.agent, row.cases)
    groups = [each for each in attention.groups() if only in (None, each[0].name)]
    shown = {(e.tenant, e.agent) for _, group in groups for e in group.entries[start:]}
    found = await fleet.concerns(shown)
    return {
        "groups": [
            {
                "name": concern.name,
                "title": concern.title,
                "urgency": concern.urgency,
                "next_step": concern.next_step,
                "total": group.total,
                "muted": group.muted,
                "cases": [
                    _case(entry, case, mutes.card(entry.tenant, entry.agent, concern.name))
                    for entry in group.entries[start:]
                    if (case := case_of(found, concern.name, entry))
                ],
            }
            for concern, group in groups
        ]
    }


def _case(entry: Entry, case: Case, mute: Card | None) -> Card:
    return {
        "tenant": entry.tenant,
        "agent": entry.agent,
        "reason": case.reason,
        "since": case.since,
        "evidence": list(case.evidence),
        "mute": mute,
    }
