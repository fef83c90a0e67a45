"""The caps on tenants and on agents in a tenant."""

from collections.abc import Collection

from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings.scoring import ScoringSettings


def no_room_for_tenant(tenant: str, settings: ScoringSettings) -> Refused:
    return Refused(
        "over_cap",
        f"no room for tenant {tenant!r}: max_tenants is {settings.max_tenants} "
        "(`fleetpulse forget` frees one)",
    )


def no_room_for_agent(tenant: str, agent: str, settings: ScoringSettings) -> Refused:
    return Refused(
        "over_cap",
        f"no room for agent {agent!r} in {tenant!r}: max_agents is "
        f"{settings.of(tenant).max_agents} (forget_after_days frees those that no longer act)",
    )


class Caps:
    """Counts the states that are held, and refuses those that there is no room for."""

    def __init__(self, settings: ScoringSettings) -> None:
        self._settings = settings
        self._held: dict[str, list[int]] = {}
        """For each tenant, its own states (0 or 1) and its agents'."""

    @property
    def last_tenants(self) -> Collection[str] | None:
        """Those that are held, if there is no room for another."""
        return self._held.keys() if len(self._held) >= self._settings.max_tenants else None

    def is_full(self, tenant: str) -> bool:
        held = self._held.get(tenant)
        return held is not None and held[1] >= self._settings.of(tenant).max_agents

    def check(self, tenant: str, agent: str | None) -> None:
        """Raise Refused unless a new state fits."""
        if tenant not in self._held and self.last_tenants is not None:
            raise no_room_for_tenant(tenant, self._settings)
        if agent is not None and self.is_full(tenant):
            raise no_room_for_agent(tenant, agent, self._settings)

    def count(self, tenant: str, agent: str | None, change: int) -> None:
        """A state came (+1) or went (-1)."""
        held = self._held.setdefault(tenant, [0, 0])
        held[agent is not None] += change
        if held == [0, 0]:
            del self._held[tenant]
