"""The caps on tenants and on agents in a tenant."""

from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings.scoring import ScoringSettings


class Caps:
    """Counts the states that are held, and refuses those that there is no room for."""

    def __init__(self, settings: ScoringSettings) -> None:
        self._settings = settings
        self._held: dict[str, list[int]] = {}
        """For each tenant, its own states (0 or 1) and its agents'."""

    def check(self, tenant: str, agent: str | None) -> None:
        """Raise Refused unless a new state fits."""
        held, settings = self._held.get(tenant), self._settings.of(tenant)
        if held is None and len(self._held) >= settings.max_tenants:
            raise Refused(
                "over_cap",
                f"no room for tenant {tenant!r}: max_tenants is {settings.max_tenants} "
                "(`fleetpulse forget` frees one)",
            )
        if held and agent is not None and held[1] >= settings.max_agents:
            raise Refused(
                "over_cap",
                f"no room for agent {agent!r} in {tenant!r}: max_agents is {settings.max_agents} "
                "(forget_after_days frees those that no longer act)",
            )

    def count(self, tenant: str, agent: str | None, change: int) -> None:
        """A state came (+1) or went (-1)."""
        held = self._held.setdefault(tenant, [0, 0])
        held[agent is not None] += change
        if held == [0, 0]:
            del self._held[tenant]
