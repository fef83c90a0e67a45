"""A tenant's part of the scorecard, and the models that fill it."""

from typing import Any, TypedDict

from fleetpulse.scorers import lifecycle, maturity
from fleetpulse.scorers.agent import AgentCard
from fleetpulse.scorers.concerns import ConcernCard
from fleetpulse.scorers.declaration import Model
from fleetpulse.scorers.efs import FitnessCard
from fleetpulse.scorers.efs import declaration as efs
from fleetpulse.scorers.incidents import declaration as incidents
from fleetpulse.scorers.incidents.outage import OutageCard
from fleetpulse.scorers.incidents.tools import ToolCard
from fleetpulse.scorers.swarm import declaration as swarm
from fleetpulse.scorers.swarm.regime import SwarmCard
from fleetpulse.scorers.tenant.totals import DispatchesCard, FailingPair
from fleetpulse.scorers.wscore import TenantWCard
from fleetpulse.scorers.wscore import declaration as wscore


class TenantCard(TypedDict, total=False):
    """A worker that holds some of its agents, but not the tenant, knows only `agents`."""

    concerns: list[ConcernCard]
    outage: OutageCard | None
    tools: dict[str, ToolCard] | None
    w: TenantWCard | None
    swarm: SwarmCard | None
    lifecycle: lifecycle.LifecycleCard | None
    efs: FitnessCard | None
    maturity: maturity.MaturityCard | None
    dispatches: DispatchesCard | None
    failing_pairs: list[FailingPair]
    agents: dict[str, AgentCard]


TENANT_MODELS: tuple[Model[Any, Any, Any], ...] = (
    incidents.OUTAGE_MODEL,
    incidents.TOOLS_MODEL,
    wscore.TENANT_MODEL,
    swarm.TENANT_MODEL,
    lifecycle.MODEL,
    efs.MODEL,
    maturity.MODEL,
)
