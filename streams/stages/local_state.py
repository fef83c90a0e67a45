"""What this worker holds now, for those who only read: HTTP and the metrics."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from fleetpulse.schemas.actions import Action, AgentAction
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.engine.engine import Engine
from fleetpulse.streams.engine.partition import Partition
from fleetpulse.streams.kafka.mutes import MuteFollower
from fleetpulse.streams.stages.admission import Roster
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.base import StagePartition, partition_of
from fleetpulse.streams.stages.context import Counters
from fleetpulse.streams.stages.schema_lookup import stall_reason
from fleetpulse.streams.stages.tenants import TenantPartition

T = TypeVar("T")

LOADING = "loading state, or out of touch with the broker"


class LocalState:
    """Outlives any one assignment. Use it on the worker's event loop only."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.counters = Counters()
        self.mutes = MuteFollower(settings)
        self.engine: Engine | None = None
        """None until the broker has been reached."""
        self.obstacle: str | None = None
        """What stopped this worker, until it has shown that it can score again."""
        self.rosters: Mapping[int, Roster] = {}
        """Of other workers' partitions, as Redis last had them."""

    @property
    def ready(self) -> bool:
        running = self.engine is not None and self.engine.ready
        return running and not self.in_the_way

    @property
    def has_time(self) -> bool:
        """For work that can wait."""
        return self.engine is not None and self.engine.caught_up and self.engine.settled

    async def spare_time(self) -> bool:
        """Wait for a pause in scoring, and return `has_time`."""
        if self.engine:
            await self.engine.foreground.pause()
        return self.has_time

    @property
    def in_the_way(self) -> str | None:
        return self.obstacle or stall_reason()

    @property
    def why_not_ready(self) -> str:
        return self.in_the_way or LOADING

    @property
    def partitions(self) -> list[Partition]:
        """Those of every stage."""
        return list(self.engine.partitions.values()) if self.engine else []

    @property
    def replaying(self) -> bool:
        """Some of its figures may be older than those that have been shown before."""
        return any(part.replaying for part in self.partitions)

    @property
    def clocks(self) -> list[tuple[int, float]]:
        """Each partition's watermark, and when it was loaded, by `time.monotonic`."""
        held = ((part.clock, part.processor) for part in self.partitions)
        return [(clock, each.loaded_at) for clock, each in held if isinstance(each, StagePartition)]

    @property
    def complete(self) -> bool:
        """Whether this worker holds the whole fleet."""
        return self.engine is not None and len(self.engine.whole) == self.engine.partition_count

    @property
    def clock(self) -> int:
        """The watermark of the partition that is furthest behind."""
        return min((part.clock for part in self.partitions), default=now_ms())

    def room_check(self) -> Callable[[Action], None]:
        """For any thread. It raises Refused for an action that a cap would refuse."""
        count = self.engine.partition_count if self.engine else 1
        held = {(type(part.processor), part.number): part.processor for part in self.partitions}

        def check(action: Action) -> None:
            tenant, agent = action.tenant, action.agent if isinstance(action, AgentAction) else None
            stage = TenantPartition if agent is None else AgentPartition
            match held.get((stage, number := partition_of(tenant, agent, count))):
                case AgentPartition() as part if (tenant, agent) not in part.agents:
                    part.caps.promise(tenant, agent)
                case TenantPartition() as part if tenant not in part.tenants:
                    part.caps.promise(tenant, None)
                case None if roster := self.rosters.get(number):
                    roster.check(tenant, agent, self.settings)

        return check

    def processors(self, kind: type[T], replaying: bool = True) -> dict[int, T]:
        """By number. Without `replaying`, those that are replaying are left out."""
        held = (part for part in self.partitions if replaying or not part.replaying)
        return {part.number: part.processor for part in held if isinstance(part.processor, kind)}
