"""What is kept of a span: names, times and judgements, and none of its text."""

from typing import Literal, NamedTuple

from msgspec import Struct

from fleetpulse.schemas.vocabulary import Verdict
from fleetpulse.streams.ingest.outcomes import Judgement

NS_PER_MS = 1_000_000

Role = Literal["run", "model", "tool", "other"]


class Agent(NamedTuple):
    tenant: str
    name: str


class Span(Struct, kw_only=True, frozen=True, gc=False):
    trace_id: bytes
    span_id: bytes
    parent_id: bytes
    start_ns: int
    end_ns: int
    role: Role
    tenant: str
    agent_name: str | None = None
    run_id: int | None = None
    """Shared by a run and its steps, where the SDK tells concurrent runs apart."""
    session: str | None = None
    model: str | None = None
    ending: Judgement | None = None
    """What its status and its exceptions say."""
    answer: Judgement | None = None
    """What its output says."""
    verdicts: tuple[Verdict, ...] = ()
    writes_memory: bool = False
    fallback_name: str | None = None
    """The agent's name if the run's span, which holds the real name, never arrives."""
    fingerprint: int | None = None
    """A hash of a model call's instructions and tools, which often identifies the agent."""

    @property
    def id(self) -> str:
        return self.trace_id.hex() + self.span_id.hex()

    @property
    def time(self) -> int:
        return self.end_ns // NS_PER_MS

    @property
    def agent(self) -> Agent | None:
        return Agent(self.tenant, self.agent_name) if self.agent_name else None

    @property
    def is_step(self) -> bool:
        return self.role in ("model", "tool")

    @property
    def gives_actions(self) -> bool:
        return self.role != "other" or bool(self.verdicts)
