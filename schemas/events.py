"""The records that fleetpulse writes. Times are milliseconds since the epoch."""

from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct, field

TransitionType = Literal[
    "agent.dormant",
    "agent.resumed",
    "w.low",
    "w.recovered",
    "w.governance",
    "w.cleared",
    "w.declining",
    "w.steady",
    "calibration.repeat_blocker",
    "lifecycle.transition",
    "affinity.recalculated",
    "relevance.changed",
    "relevance.unused",
    "efs.dropped",
    "efs.gate",
    "maturity.changed",
    "maturity.reassess",
    "swarm.regime",
    "mismatch.trajectory",
    "gain.calibration",
    "agent.failing",
    "agent.succeeding",
    "run.looping",
    "run.hung",
    "run.ended",
    "agent.overdue",
    "agent.on_time",
    "tool.failing",
    "tool.recovered",
    "tokens.rose",
    "tokens.steady",
    "tenant.outage",
    "tenant.recovered",
    "agent.forgotten",
    "tenant.forgotten",
]
TRANSITION_TYPES: tuple[str, ...] = get_args(TransitionType)
DORMANCY_TYPES = frozenset({"agent.dormant", "agent.resumed"})
FORGOTTEN_TYPES = frozenset({"agent.forgotten", "tenant.forgotten"})
LATE_HEADER = "late"
"""On the record of a transition that is old because its worker was behind, not from an import."""


class Transition(Struct, kw_only=True):
    """A change in the state of an agent, or of a tenant when `agent` is None."""

    id: str
    time: int
    type: str
    """One of `TRANSITION_TYPES`. A plain string, so that old consumers can read new types."""
    tenant: str
    agent: str | None = None
    from_: str | None = field(default=None, name="from")
    to: str | None = None
    value: float | None = None
    trigger: str | None = None
    resolves: str | None = None
    emitted: int | None = None
    summary: str
    details: dict[str, Any] = field(default_factory=dict)
    """Any JSON."""


def is_old(transition: Transition, seconds: float) -> bool:
    """Whether it was raised over so long after it took place."""
    return (transition.emitted or transition.time) - transition.time > seconds * 1000


class DeadLetter(Struct, kw_only=True):
    """A refused record, with where it came from and why."""

    time: int
    """When the record arrived."""
    topic: str
    partition: Annotated[int, Meta(ge=-(2**31), lt=2**31)]
    offset: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
    code: str
    """The kind of fault, as in the `reason` label of `fleetpulse_actions_refused_total`."""
    reason: str
    key: bytes | None
    value: bytes | None
    truncated: bool = False
    """The original was too large to fit in one record, and only its start is here."""
