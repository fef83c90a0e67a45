"""Kafka keys. A key only routes: names may hold a `/`, so two agents can share one."""

from fleetpulse.schemas.actions import Action, AgentAction


def routing_key(tenant: str, agent: str | None) -> bytes:
    """`tenant/agent`, or `tenant/` for what concerns the whole tenant."""
    return f"{tenant}/{agent or ''}".encode()


def action_key(action: Action) -> bytes:
    return routing_key(action.tenant, action.agent if isinstance(action, AgentAction) else None)
