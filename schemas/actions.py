"""The actions that fleetpulse reads, as typed records.

A record is flat, like its JSON form. Times are milliseconds since the epoch. Building a record
checks nothing; the decoders do.
"""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct, field

from fleetpulse.schemas import vocabulary as words

DEFAULT_TENANT = "default"
MAX_NAME_CHARS = 200
MAX_MAGNITUDE = 1e100  # far enough below the largest float that sums and squares stay finite

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Long = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Tokens = Annotated[int, Meta(ge=0, le=10**12)]
Number = Annotated[float, Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
NonNegative = Annotated[float, Meta(ge=0, le=MAX_MAGNITUDE)]


class Action(Struct, kw_only=True, tag_field="kind", omit_defaults=True, gc=False):
    """The envelope that every kind shares."""

    id: str | None = None
    time: int
    tenant: Name = DEFAULT_TENANT
    session: Name | None = None

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class AgentAction(Action, kw_only=True):
    """Something that one agent did, or that was said about it."""

    own: ClassVar[bool] = True
    """Whether the agent did it itself, which is a sign of life."""

    agent: Name
    run: Name | None = None
    """One run of this agent. It is open from the first action that names it to its dispatch."""
    trace: Name | None = None
    instance: Name | None = None
    """The replica."""
    version: Name | None = None
    """Of the prompt or the service."""
    attended: bool = False
    """Its run may now be waiting for a person, so a pause is no hang."""


class TenantAction(Action, kw_only=True):
    """Something about a whole fleet or project."""


class Heartbeat(AgentAction, kw_only=True, tag="heartbeat"):
    """The agent is making progress."""


class Status(AgentAction, kw_only=True, tag="status"):
    """The agent started work, finished it, or was taken out of service."""

    state: words.AgentStatus


class Task(AgentAction, kw_only=True, tag="task"):
    """A piece of work went through a review gate."""

    verdict: words.Verdict
    iterations: Annotated[int, Meta(ge=1, le=2**31 - 1)] = 1
    p0_blocks: Count = 0
    task_type: Name | None = None


class MemoryWrite(AgentAction, kw_only=True, tag="memory_write"):
    """The agent wrote to shared memory."""

    rules_broken: list[Name] = field(default_factory=list)
    flagged: bool = False


class Receipt(AgentAction, kw_only=True, tag="receipt"):
    """A link in the agent's audit chain."""

    faults: list[words.ReceiptFault] = field(default_factory=list)
    hash: str | None = None
    prev: str | None = None


class Decision(AgentAction, kw_only=True, tag="decision"):
    """A choice, from -1 (against the fleet's rules) to 1 (coherent with them)."""

    score: Annotated[float, Meta(ge=-1, le=1)]


class Dispatch(AgentAction, kw_only=True, tag="dispatch"):
    """One run of the agent has returned."""

    outcome: words.Outcome
    task: str | None = None
    task_type: Name | None = None
    model: Name | None = None
    duration_ms: Long | None = None
    reason: str | None = None
    error_type: Name | None = None
    input_tokens: Tokens | None = None
    """By default, the sum over its run's model calls."""
    output_tokens: Tokens | None = None


class ToolCall(AgentAction, kw_only=True, tag="tool_call"):
    """A call of a tool has returned."""

    tool: Name
    outcome: words.ToolOutcome
    signature: Name | None = None
    """A short hash of its arguments and result, salted by its run."""
    error_type: Name | None = None
    """A class name or a status code, never a message."""
    duration_ms: Long | None = None


class ModelCall(AgentAction, kw_only=True, tag="model_call"):
    """A call of a model has returned."""

    outcome: words.ModelOutcome
    model: Name | None = None
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    error_type: Name | None = None
    duration_ms: Long | None = None


class Interaction(AgentAction, kw_only=True, tag="interaction"):
    """An exchange with another agent; `p` is the chance that it was beneficial."""

    p: Share
    accepted: bool
    counterparty: Name | None = None
    payoff: Number | None = None


class Prediction(AgentAction, kw_only=True, tag="prediction"):
    """What the agent expected, beside what happened."""

    predicted: Number
    observed: Number


class Surprise(AgentAction, kw_only=True, tag="surprise"):
    """How surprised the agent says it was."""

    level: Share


class Retrospective(AgentAction, kw_only=True, tag="retrospective"):
    """The agent looked back over its own errors."""

    errors_found: Count
    errors_corrected: Count = 0
    errors_repeated: Count = 0


class BeliefUpdate(AgentAction, kw_only=True, tag="belief_update"):
    """The agent moved a belief towards an observation."""

    prior: Number
    observation: Number
    posterior: Number
    model_uncertainty: NonNegative
    observation_uncertainty: NonNegative


class Journal(AgentAction, kw_only=True, tag="journal"):
    """The agent wrote down what it learnt."""


class Replay(AgentAction, kw_only=True, tag="replay"):
    """The agent's answer when a decision was put to it again."""

    own: ClassVar[bool] = False

    decision_id: str
    decision: str
    expected: str | None = None


class Feedback(AgentAction, kw_only=True, tag="feedback"):
    """Somebody's opinion of the agent's work."""

    own: ClassVar[bool] = False

    sentiment: words.Sentiment


class SkillUpdate(AgentAction, kw_only=True, tag="skill_update"):
    """The agent's definition was updated."""

    own: ClassVar[bool] = False


class Profile(AgentAction, kw_only=True, tag="profile"):
    """What the agent is for. A field that is given replaces the stored one."""

    own: ClassVar[bool] = False

    dominant_phases: list[words.Phase] | None = None
    supporting_phases: list[words.Phase] | None = None
    type_affinity: dict[Name, words.Affinity] | None = None
    silence_seconds: Annotated[float, Meta(ge=0, le=1e10)] | None = None
    every_seconds: Annotated[float, Meta(ge=0, le=1e10)] | None = None
    """It starts a run at least this often. With 0 it is never overdue."""


class Project(TenantAction, kw_only=True, tag="project"):
    """What the project is. A field that is given replaces the stored one."""

    project_type: Name | None = None
    topology: words.Topology | None = None
    health_score: Annotated[float, Meta(ge=0, le=100)] | None = None
    weekly_invocation_target: Annotated[float, Meta(gt=0, le=MAX_MAGNITUDE)] | None = None


class Signals(TenantAction, kw_only=True, tag="signals"):
    """One lifecycle check."""

    signals: dict[str, Share]


class Need(TenantAction, kw_only=True, tag="need"):
    """Work that came up, whether or not an agent took it."""

    task_type: Name


class Chain(TenantAction, kw_only=True, tag="chain"):
    """A run of several agents ended."""

    success: bool
    failure: words.ChainFailure | None = None


class Handoff(TenantAction, kw_only=True, tag="handoff"):
    """Work passed from one agent to the next."""

    quality: Share


class Uqs(TenantAction, kw_only=True, tag="uqs"):
    """The quality score of one review cycle."""

    score: NonNegative


class Finding(TenantAction, kw_only=True, tag="finding"):
    """A review finding. The latest for an id stands."""

    finding_id: Name
    severity: words.Severity
    status: words.FindingStatus


class Gap(TenantAction, kw_only=True, tag="gap"):
    """A missing capability. The latest for an id stands."""

    gap_id: Name
    filled: bool = False


class AffinityUpdate(TenantAction, kw_only=True, tag="affinity_update"):
    """The fleet's routing preferences were updated."""


class Maturity(TenantAction, kw_only=True, tag="maturity"):
    """An assessment of the harness around one family of tasks."""

    family: Name
    scores: dict[words.Dimension, Annotated[int, Meta(ge=0, le=4)]]
    critical: Annotated[list[words.Dimension], Meta(min_length=1)] = field(
        default_factory=lambda: list(words.DIMENSIONS)
    )
    conditions: list[words.Ceiling] = field(default_factory=list)
    self_governed: bool = False


class HarnessChange(TenantAction, kw_only=True, tag="harness_change"):
    """The harness changed, for one family or for all."""

    reason: words.ChangeReason
    family: Name | None = None


KINDS: dict[str, type[Action]] = {
    str(record.__struct_config__.tag): record
    for record in (*AgentAction.__subclasses__(), *TenantAction.__subclasses__())
}
