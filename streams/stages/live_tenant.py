"""A value of the tenants table: a tenant's state, its members, its ids and its last offset."""

from collections.abc import Iterator

from msgspec import Struct, msgpack

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.scorers.core.ids import IdMemory, StoredPool
from fleetpulse.scorers.tenant import Member, Tenant, TenantState
from fleetpulse.streams.engine.interface import Entry
from fleetpulse.streams.stages import layout
from fleetpulse.streams.stages.feed import Versioned

# One sender that is always late must not keep a whole tenant from being judged.
_MAX_IMPORT_GRACES = 4


class StoredTenant(Struct):
    state: TenantState
    ids: tuple[StoredPool, StoredPool] | None = None
    offset: int = -1
    imported: int = 0


class StoredMember(Struct, array_like=True):
    version: int
    member: Member


decode_tenant = msgpack.Decoder(StoredTenant).decode
decode_member = msgpack.Decoder(StoredMember).decode
_encode = msgpack.Encoder().encode


class LiveTenant:
    def __init__(
        self, stored: StoredTenant, settings: Settings, pages: dict[str, bytes] | None = None
    ) -> None:
        self.name = stored.state.tenant
        self.tenant = Tenant(stored.state, settings)
        self.ids = IdMemory(stored.ids, pages)
        self.offset = stored.offset
        """The last one applied, to the tenant or to any of its members."""
        self.imported = stored.imported
        """When one of its agents last got an action from an import of history."""
        self.unpublished: set[str] = set()
        """Members that changed since the read model last took them out."""
        self._versions: dict[str, int] = {}

    def restore(self, stored: StoredMember) -> None:
        self._versions[stored.member.summary.agent] = stored.version
        self.tenant.restore(stored.member)

    def update(self, item: Versioned) -> None:
        if item.version >= self._versions.get(item.summary.agent, -1):
            self._versions[item.summary.agent] = item.version
            self.tenant.update(item.summary)
            self.unpublished.add(item.summary.agent)

    def ready_at(self, connected_at: int, settings: Settings) -> int:
        """When it is next judged: after any import, and the grace for buffered actions."""
        due, import_grace = self.tenant.due, round(settings.import_grace_seconds * SECOND_MS)
        import_ends = min(self.imported + import_grace, due + _MAX_IMPORT_GRACES * import_grace)
        return max(due, import_ends, connected_at + round(settings.grace_seconds * SECOND_MS))

    def entries(self) -> Iterator[Entry]:
        tenant = self.tenant
        stored = StoredTenant(tenant.state, self.ids.stored(), self.offset, self.imported)
        yield layout.key("tenant", self.name), _encode(stored)
        yield from layout.page_entries(self.ids, self.name, None)
        while tenant.changed:
            agent = tenant.changed.pop()
            member = StoredMember(self._versions[agent], tenant.members[agent])
            yield layout.key("member", self.name, agent), _encode(member)
