"""The scorecard of live state. An agent and its tenant may be held by different workers."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fleetpulse.scorers import agent as agents
from fleetpulse.scorers.agent import agent_card
from fleetpulse.scorers.relevance import RelevanceCard
from fleetpulse.scorers.tenant import cards
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.tenants import TenantPartition


class AgentCard(NamedTuple):
    tenant: str
    agent: str
    card: agents.AgentCard
    """Without relevance, which is the tenant's to give."""


class TenantCard(NamedTuple):
    tenant: str
    card: cards.TenantCard
    """Without its agents."""
    relevance: dict[str, RelevanceCard]
    """By agent, for the roster."""


def agent_cards(partitions: Iterable[AgentPartition]) -> Iterator[AgentCard]:
    for part in partitions:
        for live in list(part.agents.values()):
            yield AgentCard(*live.name, agent_card(live.state, part.view))


def tenant_cards(partitions: Iterable[TenantPartition]) -> Iterator[TenantCard]:
    for part in partitions:
        for live in list(part.tenants.values()):
            tenant, view = live.tenant, part.view
            yield TenantCard(live.name, tenant.card(view), tenant.relevance_cards(view))
