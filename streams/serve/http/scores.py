"""The routes that read scores."""

from collections import Counter

from aiohttp import web
from msgspec import json, to_builtins

from fleetpulse.schemas.actions import DEFAULT_TENANT
from fleetpulse.schemas.refusal import quote
from fleetpulse.schemas.times import format_time
from fleetpulse.scorers.agent import AgentCard
from fleetpulse.scorers.catalog import sections
from fleetpulse.scorers.model import Card, View
from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.scorers.wscore.declaration import WEAK_CHANNEL
from fleetpulse.streams.engine.slices import in_chunks, in_slices
from fleetpulse.streams.reports.explain.page import explanation
from fleetpulse.streams.reports.snapshot import Snapshot
from fleetpulse.streams.serve.http import query
from fleetpulse.streams.serve.http.common import LOCAL_STATE, bad_request
from fleetpulse.streams.serve.http.concerns import MutesNow
from fleetpulse.streams.serve.http.fleet_reads import Missing, from_fleet
from fleetpulse.streams.serve.readmodel import rows, search
from fleetpulse.streams.serve.readmodel.model import Fleet, tenants_with_agents
from fleetpulse.streams.serve.readmodel.rows import Name, Order, Row

routes = web.RouteTableDef()

# aiohttp's own pattern would not match a name with a brace in it.
TENANT = "/v1/tenants/{tenant:[^/]+}"
AGENT = TENANT + "/agents/{agent:[^/]+}"


@routes.get("/v1/scorecard")
@from_fleet("cards")
async def _scorecard(request: web.Request, fleet: Fleet) -> Card:
    tenant, agent = query.name(request, "tenant"), query.name(request, "agent")
    return {
        "settings": request.app[LOCAL_STATE].settings.changed_scoring(),
        "tenants": await tenants_with_agents(fleet, tenant, agent),
    }


@routes.get("/v1/tenants")
@from_fleet("list")
async def _tenants(request: web.Request, fleet: Fleet) -> Card:
    only, sizes = query.name(request, "tenant"), Counter[str]()
    async for some in in_chunks(await fleet.rows(only)):
        sizes.update(row.tenant for row in some)
    # Some may be known only through their agents.
    cards = {name: TenantCard() for name in sizes} | await fleet.tenants(only)
    tenants = [{"tenant": n, "agents_count": sizes[n], **cards[n]} for n in sorted(cards)]
    return {"tenants": tenants}


@routes.get(TENANT)
@from_fleet("cards")
async def _tenant(request: web.Request, fleet: Fleet) -> Card:
    tenant = request.match_info["tenant"]
    if not (cards := await tenants_with_agents(fleet, tenant)):
        raise Missing(f"tenant {quote(tenant)}")
    return cards[tenant]


@routes.get(TENANT + "/agents")
@from_fleet("list")
async def _agents_of_tenant(request: web.Request, fleet: Fleet) -> Card:
    tenant = request.match_info["tenant"]
    everyone = await fleet.rows(tenant)
    if not everyone and not await fleet.tenants(tenant):
        raise Missing(f"tenant {quote(tenant)}")
    return await _page(request, fleet, everyone, rows.worst_first)


@routes.get("/v1/agents")
@from_fleet("list")
async def _agents(request: web.Request, fleet: Fleet) -> Card:
    everyone = await fleet.rows(query.name(request, "tenant"))
    page = await _page(request, fleet, everyone, rows.trouble_first)
    return {"counts": await rows.counts(everyone), **page}


@routes.get("/v1/agent")
@routes.get(AGENT)
@from_fleet("agent")
async def _agent(request: web.Request, fleet: Fleet) -> Card:
    return dict(await _card(fleet, agent_name(request)))


@routes.get("/v1/explanation")
@routes.get(AGENT + "/explanation")
@from_fleet("agent")
async def _explanation(request: web.Request, fleet: Fleet) -> Card:
    tenant, agent = name = agent_name(request)
    card, view = await _card(fleet, name), _view(request, fleet)
    tenants = {tenant: TenantCard(agents={agent: card})}
    snapshot = Snapshot(format_time(fleet.at), tenants, view.settings, partial=fleet.partial)
    document: Card = to_builtins(explanation(snapshot, agent))
    mutes = MutesNow(request).over(tenant, agent, card["concerns"])
    declared = {"concerns": card["concerns"], "fields": _fields(card), "mutes": mutes}
    return document | declared | {"w_low": view.settings.of(*name).w_low, "w_weak": WEAK_CHANNEL}


async def _page(request: web.Request, fleet: Fleet, everyone: list[Row], order: Order) -> Card:
    start = query.offset(request)
    stop = start + query.limit(request)
    found = await search.matching(everyone, request.query.get("q", ""))
    if named := query.name(request, "agent"):
        found = [row async for some in in_chunks(found) for row in some if row.agent == named]
    if concern := query.choice(request, "concern", rows.FILTERS):
        found = await rows.having(found, concern)
    shown = (await rows.ordered(found, order, stop))[start:]
    cards = await fleet.agents([row.name for row in shown])
    view, mutes, agents = _view(request, fleet), MutesNow(request), []
    async for (tenant, agent), text in in_slices(cards.items()):
        card = json.decode(text)
        added: Card = {
            "fields": _fields(card),
            "mutes": mutes.over(tenant, agent, card["concerns"]),
        }
        added["w_low"] = view.settings.of(tenant, agent).w_low
        agents.append({"tenant": tenant, "agent": agent, **card, **added})
    return {
        "total": len(found),
        "next": stop if stop < len(found) else None,
        "w_low": view.settings.w_low,
        "agents": agents,
    }


def _fields(card: AgentCard) -> Card:
    """The tiles that the models declare."""
    fields = {}
    for model, section in sections("agent", card):
        if model.field:
            value, note = (section and model.field.show(section)) or (None, None)
            fields[model.key] = {"label": model.field.label, "value": value, "note": note}
    return fields


def _view(request: web.Request, fleet: Fleet) -> View:
    return View(fleet.at, request.app[LOCAL_STATE].settings)


def agent_name(request: web.Request) -> Name:
    if (agent := query.name(request, "agent")) is None:
        raise bad_request("Name the agent, as in ?tenant=acme&agent=builder.")
    return query.name(request, "tenant") or DEFAULT_TENANT, agent


async def _card(fleet: Fleet, name: Name) -> AgentCard:
    if not (cards := await fleet.agents([name])):
        raise Missing(f"agent {quote(name[1])} of tenant {quote(name[0])}")
    card: AgentCard = json.decode(cards[name])
    return card
