"""How an SDK departs from the GenAI and OpenInference conventions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from fleetpulse.streams.ingest.otel.raw import RawSpan
from fleetpulse.streams.ingest.otel.span import Naming, Role
from fleetpulse.streams.ingest.outcomes import Judgement


@dataclass
class Meaning:
    """What the conventions make of one span. An SDK's `refine` may change any of it."""

    role: Role
    agent: str | None
    tool: str | None
    ending: Judgement | None
    """What its status and its exceptions say."""
    answer: str | Judgement | None = None
    """A run's or a model's last words, or what they come to."""
    naming: Naming = "given"
    has_run: bool = False
    """It is part of some run, so if none ever arrives above it, that has hung."""
    attended: bool = False
    denied: bool = False
    lineage: tuple[str, ...] = ()
    """What identifies its run and each around that, outermost first."""
    task: str | None = None
    """What the attempts at one run have in common."""
    fatal: bool = False
    """The run above it has crashed, and will send no span."""


@dataclass(frozen=True)
class Sdk:
    scopes: tuple[str, ...] = ()
    span_names: tuple[str, ...] = ()
    attribute: str | None = None
    """A span is the SDK's by the start of its scope or name, or else by having this."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """The conventions' name for each of its own attributes."""
    roles: Mapping[str, Role] = field(default_factory=dict)
    """By a span's name."""
    steps_have_runs: bool = True
    refine: Callable[[RawSpan, Meaning], None] | None = None
