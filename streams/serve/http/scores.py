"""The routes that read scores."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal

from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import json, to_builtins

from fleetpulse.schemas.actions import DEFAULT_TENANT
from fleetpulse.schemas.refusal import quote
from fleetpulse.schemas.times import format_time
from fleetpulse.scorers.agent import AgentCard
from fleetpulse.scorers.catalog import sections
from fleetpulse.scorers.model import Card, View
from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.streams.reports.explain.page import explanation
from fleetpulse.streams.reports.snapshot import Snapshot
from fleetpulse.streams.serve.http import query
from fleetpulse.streams.serve.http.common import LOCAL_STATE, READ_MODEL, bad_request
from fleetpulse.streams.serve.http.reads import Answer, Reads
from fleetpulse.streams.serve.readmodel import rows
from fleetpulse.streams.serve.readmodel.model import Fleet, tenants_with_agents
from fleetpulse.streams.serve.readmodel.rows import Name, Order, Row
from fleetpulse.streams.stages.local_state import in_slices

_Cost = Literal["cards", "list", "agent"]
_Question = Callable[[web.Request, Fleet], Awaitable[Card]]

QUEUES = web.AppKey("queues", dict[_Cost, Reads])

routes = web.RouteTableDef()

# aiohttp's own pattern would not match a name with a brace in it.
_TENANT = "/v1/tenants/{tenant:[^/]+}"
_AGENT = _TENANT + "/agents/{agent:[^/]+}"


class _Missing(Exception):
    """Holds what was not found, as in "tenant 'acme'"."""


def queues() -> dict[_Cost, Reads]:
    """One for each cost, so that the page and a single card never wait for a scorecard."""
    return {
        "cards": Reads("reads of whole tenants"),
        "list": Reads("lists"),
        "agent": Reads("reads of an agent"),
    }


def _from_fleet(cost: _Cost) -> Callable[[_Question], Handler]:
    return lambda question: partial(_serve, cost, question)


async def _serve(cost: _Cost, question: _Question, request: web.Request) -> web.StreamResponse:
    """Every answer, a 404 too, says how old it is and whether it covers the whole fleet."""

    async def answer(fleet: Fleet) -> Answer:
        stamp = {"at": format_time(fleet.at), "partial": fleet.partial}
        try:
            return 200, json.encode(stamp | await question(request, fleet))
        except _Missing as missing:
            where = " on this worker, though another may hold it" if fleet.partial else ""
            return 404, json.encode({"error": f"There is no {missing}{where}.", **stamp})

    return await request.app[QUEUES][cost].serve(
        request, partial(request.app[READ_MODEL].ask, answer)
    )


@routes.get("/v1/scorecard")
@_from_fleet("cards")
async def _scorecard(request: web.Request, fleet: Fleet) -> Card:
    tenant, agent = query.name(request, "tenant"), query.name(request, "agent")
    return {
        "settings": request.app[LOCAL_STATE].settings.changed_scoring(),
        "tenants": await tenants_with_agents(fleet, tenant, agent),
    }


@routes.get("/v1/tenants")
@_from_fleet("list")
async def _tenants(request: web.Request, fleet: Fleet) -> Card:
    cards = await fleet.tenants(None)
    if fleet.partial:  # Some are known only through their agents.
        cards = {row.tenant: TenantCard() for row in await fleet.rows(None)} | cards
    return {"tenants": [{"tenant": name, **cards[name]} for name in sorted(cards)]}


@routes.get(_TENANT)
@_from_fleet("cards")
async def _tenant(request: web.Request, fleet: Fleet) -> Card:
    tenant = request.match_info["tenant"]
    if not (cards := await tenants_with_agents(fleet, tenant)):
        raise _Missing(f"tenant {quote(tenant)}")
    return cards[tenant]


@routes.get(_TENANT + "/agents")
@_from_fleet("list")
async def _agents_of_tenant(request: web.Request, fleet: Fleet) -> Card:
    tenant = request.match_info["tenant"]
    everyone = await fleet.rows(tenant)
    if not everyone and not await fleet.tenants(tenant):
        raise _Missing(f"tenant {quote(tenant)}")
    return await _page(request, fleet, everyone, rows.worst_first)


@routes.get("/v1/agents")
@_from_fleet("list")
async def _agents(request: web.Request, fleet: Fleet) -> Card:
    everyone = await fleet.rows(query.name(request, "tenant"))
    page = await _page(request, fleet, everyone, rows.trouble_first)
    return {"counts": await rows.counts(everyone), **page}


@routes.get("/v1/agent")
@routes.get(_AGENT)
@_from_fleet("agent")
async def _agent(request: web.Request, fleet: Fleet) -> Card:
    return dict(await _card(fleet, _agent_name(request)))


@routes.get("/v1/explanation")
@routes.get(_AGENT + "/explanation")
@_from_fleet("agent")
async def _explanation(request: web.Request, fleet: Fleet) -> Card:
    tenant, agent = name = _agent_name(request)
    card, view = await _card(fleet, name), _view(request, fleet)
    tenants = {tenant: TenantCard(agents={agent: card})}
    snapshot = Snapshot(format_time(fleet.at), tenants, view.settings, partial=fleet.partial)
    document: Card = to_builtins(explanation(snapshot, agent))
    declared = {"concerns": card["concerns"], "fields": _fields(card)}
    return document | declared | {"w_low": view.settings.w_low}


async def _page(request: web.Request, fleet: Fleet, everyone: list[Row], order: Order) -> Card:
    start = query.offset(request)
    stop = start + query.limit(request)
    found = await rows.matching(everyone, request.query.get("q", ""))
    shown = (await rows.ordered(found, order, stop))[start:]
    cards = await fleet.agents([row.name for row in shown])
    view, agents = _view(request, fleet), []
    async for (tenant, agent), text in in_slices(cards.items()):
        card = json.decode(text)
        agents.append({"tenant": tenant, "agent": agent, **card, "fields": _fields(card)})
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


def _agent_name(request: web.Request) -> Name:
    if (agent := query.name(request, "agent")) is None:
        raise bad_request("Name the agent, as in ?tenant=acme&agent=builder.")
    return query.name(request, "tenant") or DEFAULT_TENANT, agent


async def _card(fleet: Fleet, name: Name) -> AgentCard:
    if not (cards := await fleet.agents([name])):
        raise _Missing(f"agent {quote(name[1])} of tenant {quote(name[0])}")
    card: AgentCard = json.decode(cards[name])
    return card
