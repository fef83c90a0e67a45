"""What is remembered of one trace. It is stored in Kafka, so new fields need defaults.

A span is sent when it ends, so children arrive before their parents. All that has arrived below
a span that has not is summed up in a `Branch`, which moves up when that span comes.
"""

from itertools import islice
from typing import NamedTuple, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from fleetpulse.streams.ingest.otel.calls import GUARDRAIL
from fleetpulse.streams.ingest.otel.span import UNNAMED_TOOL, Agent, Span

K = TypeVar("K")
V = TypeVar("V")

ROOT = b""
"""The parent of a span that has none."""
MAX_DEPTH = 100  # Parent ids can form a cycle.


class Run(NamedTuple):
    agent: Agent
    name: str


def run_name(trace_id: bytes, key: bytes | int | str) -> str:
    """From a span id, a `run_id`, or the name of the attempt before."""
    if isinstance(key, bytes):  # as the span processor's `run_id` for that span, so the two agree
        key = xxh3_64_intdigest(key.hex().encode())
    return xxh3_64_hexdigest(trace_id + str(key).encode())


class OpenRun(Struct, array_like=True, eq=False):
    """A run that actions have named, and whose span has not arrived."""

    run: Run
    first: Span
    under: bytes
    """The missing span above its first step. In the end that is the run's own."""
    turn: bytes | None
    """The missing span above its newest step. None once that has come, and was not the run's."""
    stepped_ns: int
    """When its newest step, or the turn around that, ended."""
    latest: int
    """The time of the newest action that named it."""
    guessed: bool = False


class EndedRun(Struct, array_like=True, frozen=True):
    run: Run
    end_ns: int
    failed: bool = False


class Branch(Struct, omit_defaults=True):
    """The spans below a missing one, short of the runs nested in it."""

    held: list[Span] = field(default_factory=list)
    """Those that wait to learn their agent."""
    last_model: Span | None = None
    tripped: bool = False
    counts_tokens: bool = False
    """A model call or a nested run accounts for tokens."""
    stepped: bool = False
    """It has a step of its own."""
    expects_run: bool = False
    inner: EndedRun | None = None
    """The last run to end in it."""

    def note(self, span: Span) -> None:
        self.stepped |= span.role in ("model", "tool")
        self.expects_run |= span.has_run
        if span.tool and not span.is_step:
            self.held = [_named(each, span) for each in self.held]
        # A failed tool is the agent's to recover from, even when a guardrail inside it tripped.
        self.tripped |= span.ending == GUARDRAIL and span.role not in ("tool", "step")
        if span.role == "model":
            self.counts_tokens |= span.has_tokens
            self._note_model(span)

    def absorb(self, other: "Branch") -> None:
        self.held += other.held
        self.tripped |= other.tripped
        self.stepped |= other.stepped
        self.expects_run |= other.expects_run
        self.inner = other.inner or self.inner
        self.counts_tokens |= other.counts_tokens
        if other.last_model:
            self._note_model(other.last_model)

    def _note_model(self, span: Span) -> None:
        if not self.last_model or span.end_ns >= self.last_model.end_ns:
            self.last_model = span


class Trace(Struct, omit_defaults=True):
    branches: dict[bytes, Branch] = field(default_factory=dict)
    """By the missing span, oldest first."""
    open: list[OpenRun] = field(default_factory=list)
    parents: dict[bytes, bytes] = field(default_factory=dict)
    """Of the newest spans that are not runs, to place a late span and to know a repeat."""
    ended: dict[bytes, EndedRun] = field(default_factory=dict)
    """The newest runs, by span id."""
    attempts: dict[int, EndedRun] = field(default_factory=dict)
    """The same, by `run_id`. A node that is retried keeps its id."""
    has_root: bool = False
    retries: dict[int, Span] = field(default_factory=dict)
    """By task: a failed attempt, which ends its run unless another follows."""

    @property
    def held(self) -> int:
        return sum(len(branch.held) for branch in self.branches.values())

    @property
    def size(self) -> int:
        """In spans. An open run counts as one."""
        parts = max(len(self.parents), self.held, len(self.branches))
        return parts + len(self.open) + len(self.ended) + len(self.retries)

    @property
    def unfinished(self) -> bool:
        """Whether a span that is still to come needs anything here."""
        waits = any(each.held or each.tripped for each in self.branches.values())
        return waits or bool(self.open or self.retries)

    def top(self, span: Span) -> bytes:
        """The nearest span above that is a run or has not arrived, or else `ROOT`."""
        above = span.parent_id
        for _ in range(MAX_DEPTH):
            if above not in self.parents:
                break
            above = self.parents[above]
        return above

    def forget_oldest(self, limit: int) -> None:
        self.parents = _newest(self.parents, limit)
        self.ended = _newest(self.ended, limit)
        self.attempts = _newest(self.attempts, limit)


def _named(step: Span, parent: Span) -> Span:
    is_its_call = step.tool == UNNAMED_TOOL and step.parent_id == parent.span_id
    return replace(step, tool=parent.tool) if is_its_call else step


def _newest(items: dict[K, V], limit: int) -> dict[K, V]:
    """Half go at once, so that the copy is seldom made."""
    if len(items) <= limit:
        return items
    return dict(islice(items.items(), len(items) - limit // 2, None))
