"""Kafka keys. A key only routes: names may hold a `/`, so two agents can share one."""

from fleetpulse.schemas.actions import Action, AgentAction


def routing_key(tenant: str, agent: str | None) -> bytes:
    """`tenant/agent`, or `tenant/` for what concerns the whole tenant."""
    return f"{tenant}/{agent or ''}".encode()


def name_in(key: bytes) -> tuple[str, str]:
    """The tenant and agent that have this key, unless the tenant's name has a `/`."""
    tenant, _, agent = key.decode(errors="replace").partition("/")
    return tenant, agent


def action_key(action: Action) -> bytes:
    return routing_key(action.tenant, action.agent if isinstance(action, AgentAction) else None)
