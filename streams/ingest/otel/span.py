"""What is kept of a span: names, times, counts and judgements, and none of its text."""

from typing import Literal, NamedTuple

from msgspec import Struct

from fleetpulse.schemas.vocabulary import ToolOutcome, Verdict
from fleetpulse.streams.ingest.outcomes import Judgement

NS_PER_MS = 1_000_000

Role = Literal["run", "start", "model", "tool", "step", "other"]
"""A `start` reports that its parent, a run, has begun. A `step` is any other sign of work."""

Naming = Literal["given", "span", "service", "if_expected", "stand_in"]
"""Where a run's name is from. One from its `span` or `service` is dropped if it only wraps others,
and one `if_expected` unless a span below has a run. A `stand_in` replaces a span that is lost."""

UNKNOWN_SERVICE, UNNAMED_TOOL = "unknown_service", "unnamed"


class Agent(NamedTuple):
    tenant: str
    name: str


class Span(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """It is stored in Kafka, so a new field goes at the end, with a default."""

    trace_id: bytes
    span_id: bytes
    parent_id: bytes
    start_ns: int
    end_ns: int
    role: Role
    tenant: str
    ending: Judgement | None = None
    """What its status and its exceptions say."""
    agent_name: str | None = None
    run_id: int | None = None
    """Shared by a run and its steps, where the SDK tells runs apart."""
    enclosing: tuple[int, ...] | None = None
    """The `run_id` of each run around its own; None where the SDK does not say."""
    service: str | None = None
    instance: str | None = None
    version: str | None = None
    session: str | None = None
    duration_ms: int = 0
    outcome: ToolOutcome = "ok"
    """Of a tool or model call."""
    error_type: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    answer: Judgement | None = None
    """What its output says."""
    tool: str | None = None
    """On a span that is no step, it names the calls below that have no name."""
    signature: str | None = None
    has_run: bool = False
    """It comes from an SDK in which every step is some agent's, named or not."""
    fingerprint: int | None = None
    """A hash of a model call's instructions and tools, which often identifies the agent."""
    verdicts: tuple[Verdict, ...] = ()
    writes_memory: bool = False
    denied_tools: tuple[str, ...] = ()
    """Calls that were refused approval, and so have no span of their own."""
    own_trace_id: bytes | None = None
    """Set on an evaluation that was moved to the trace that it links to."""
    naming: Naming = "given"
    attended: bool = False
    task: int | None = None
    """Shared by the attempts at one run."""

    @property
    def id(self) -> str:
        return (self.own_trace_id or self.trace_id).hex() + self.span_id.hex()

    @property
    def time(self) -> int:
        return self.end_ns // NS_PER_MS

    @property
    def agent(self) -> Agent | None:
        return Agent(self.tenant, self.agent_name) if self.agent_name else None

    @property
    def is_step(self) -> bool:
        return self.role not in ("run", "other")

    @property
    def has_tokens(self) -> bool:
        return self.input_tokens is not None or self.output_tokens is not None

    @property
    def gives_actions(self) -> bool:
        return self.role != "other" or bool(self.verdicts)
