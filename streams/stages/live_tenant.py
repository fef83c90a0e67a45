"""A value of the tenants table: a tenant's state, its members, its ids and its last offset."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from msgspec import Struct, field, msgpack, structs

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.scorers.core.ids import IdMemory, StoredPool
from fleetpulse.scorers.incidents.reports import REPORTS_DECODER, Report
from fleetpulse.scorers.tenant import Member, Tenant, TenantState
from fleetpulse.streams.engine.interface import Entry, Preview
from fleetpulse.streams.stages import layout
from fleetpulse.streams.stages.feed import Versioned
from fleetpulse.streams.stages.reorder import ReorderBuffer

# One sender that is always late must not keep a whole tenant from being judged.
_MAX_IMPORT_GRACES = 4


class WaitingReports(ReorderBuffer[Report]):
    decoder = REPORTS_DECODER


class StoredTenant(Struct):
    state: TenantState
    ids: tuple[StoredPool, StoredPool] | None = None
    offset: int = -1
    imported: int = 0
    reports: WaitingReports = field(default_factory=WaitingReports)
    repartitioned: bool = False
    forgotten: str | None = None
    scattered: bool = False
    paused_until: int = 0


class StoredMember(Struct, array_like=True):
    version: int
    member: Member
    reported: int = 0


decode_tenant = msgpack.Decoder(StoredTenant).decode
decode_member = msgpack.Decoder(StoredMember).decode
_encode = msgpack.Encoder().encode

MEMBERS = Preview(layout.start_of("member"), lambda value: decode_member(value[1:]))


class LiveTenant:
    def __init__(
        self, stored: StoredTenant, settings: Settings, pages: dict[str, bytes] | None = None
    ) -> None:
        self.name = stored.state.tenant
        self.settings = settings.of(self.name)
        self.life = object()
        """Another after it is forgotten, so that no reader mistakes what it has kept."""
        self.derived: Any = None
        """What readers have worked out from it. A change drops that."""
        self.tenant = Tenant(stored.state, settings)
        self.ids = IdMemory(stored.ids, pages)
        self.offset = stored.offset
        """The last one applied, to the tenant or to any of its members."""
        self.imported = stored.imported
        """When one of its agents last got an action from an import of history."""
        self.unpublished: set[str] = set()
        """Members that changed since the read model last took them out."""
        self.reports = stored.reports
        """Those that wait for the other partitions' to catch up."""
        self.repartitioned = stored.repartitioned
        """Some of its reports have come of actions that were repartitioned."""
        self.forgotten = stored.forgotten
        """The last request to forget it, which has left members on other partitions."""
        self.scattered = stored.scattered
        """Some of its own actions have come by another partition than that of its key."""
        self.paused_until = stored.paused_until
        """Until this watermark, some of its members and reports may be waiting to be forgotten."""
        self._versions: dict[str, int] = {}
        self._reported: dict[str, int] = {}
        """The number of each agent's next report."""

    def restore(self, stored: StoredMember) -> None:
        agent = stored.member.summary.agent
        self._versions[agent] = stored.version
        if stored.reported:
            self._reported[agent] = stored.reported
        self.tenant.restore(stored.member)

    def hold(self, reports: list[Report], due: int) -> None:
        """Buffer those that are new. An agent's come in the order of their numbers."""
        reported = self._reported
        new = [each for each in reports if each.number >= reported.get(each.agent, 0)]
        numbers = {each.agent: each.number + 1 for each in new}
        reported.update(numbers)
        self.tenant.changed.update(numbers)
        self.reports.add(new, due)

    def update(self, item: Versioned) -> None:
        agent = item.summary.agent
        if known := self.tenant.members.get(agent):  # One string serves every table.
            agent = item.summary.agent = known.summary.agent
        if item.version >= self._versions.get(agent, -1):
            self._versions[agent] = item.version
            self.tenant.update(item.summary)
            self.unpublished.add(agent)

    def remove(self, agent: str) -> None:
        self.tenant.remove(agent)
        self._versions.pop(agent, None)
        self._reported.pop(agent, None)
        (self.unpublished.add if self.settings.redis else self.unpublished.discard)(agent)

    def keys(self) -> list[bytes]:
        """All that it may have in the changelog, but for the members that it still has."""
        gone = sorted(self.tenant.changed - self.tenant.members.keys())
        members = (layout.key("member", self.name, agent) for agent in gone)
        return [
            layout.key("tenant", self.name),
            *layout.page_keys(self.ids, self.name, None),
            *members,
        ]

    @property
    def empty(self) -> bool:
        tenant = self.tenant
        return not tenant.members and tenant.state.own_part() == TenantState(tenant=self.name)

    def reset(self, whole: bool) -> None:
        """Keep its members with their waiting reports, and unless `whole`, its own part."""
        before, members = self.tenant.state, self.tenant.members
        if whole:
            after, self.ids, self.scattered = TenantState(tenant=self.name), IdMemory(), False
        else:
            after = structs.replace(before.own_part(), fired=before.fired, fired_at=before.fired_at)
        self.tenant.state, self.life = after, object()
        self.reports.keep(lambda report: report.agent in members)

    def ready_at(self, connected_at: int) -> int:
        """When it is next judged: after any import, and the grace for buffered actions."""
        settings = self.settings
        due, import_grace = self.tenant.due, round(settings.import_grace_seconds * SECOND_MS)
        import_ends = min(self.imported + import_grace, due + _MAX_IMPORT_GRACES * import_grace)
        after_outage = connected_at + round(settings.grace_seconds * SECOND_MS)
        return max(due, import_ends, after_outage, self.paused_until)

    def entries(self) -> Iterator[Entry]:
        """Members never change in place, so they are encoded only as they are written."""
        tenant = self.tenant
        stored = StoredTenant(
            tenant.state,
            self.ids.stored(),
            self.offset,
            self.imported,
            self.reports,
            self.repartitioned,
            self.forgotten,
            self.scattered,
            self.paused_until,
        )
        own = (layout.key("tenant", self.name), _encode(stored))
        pages = list(layout.page_entries(self.ids, self.name, None))
        agents, tenant.changed = list(tenant.changed), set()
        held = tenant.members, self._versions, self._reported
        members = [list(map(each.get, agents)) for each in held]
        return chain([own], pages, map(self._member_entry, agents, *members))

    def _member_entry(
        self, agent: str, member: Member | None, version: int, reported: int | None
    ) -> Entry:
        value = _encode(StoredMember(version, member, reported or 0)) if member else None
        return layout.key("member", self.name, agent), value
