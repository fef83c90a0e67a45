"""What is remembered between two lines: names, times, hashes and judgements, and no text.

A follower stores all of it, so a new field needs a default.
"""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from msgspec import Struct, field

from fleetpulse.streams.ingest.outcomes import Judgement


class OpenCall(NamedTuple):
    tool: str
    arguments: int
    """A hash."""
    time: int


class Usage(Struct, array_like=True, gc=False):
    """One call of the model."""

    id: str
    time: int
    input_tokens: int | None = None
    output_tokens: int | None = None


class Turn(Struct, omit_defaults=True):
    """From a prompt to the agent's last answer."""

    id: str
    started: int
    last: int
    prompted: bool = True
    """If not, it goes on from a turn that has been counted, as after a notice."""
    calls: dict[str, OpenCall] = field(default_factory=dict)
    stepped: bool = False
    usage: Usage | None = None
    """Its counts may still grow."""
    ending: Judgement | None = None
    """How it ends, unless more comes."""
    sure: bool = False
    """The program has said that this is the end."""
    error_type: str | None = None
    attended: bool = False
    """What its last action said."""


class Thread(Struct, omit_defaults=True):
    """One agent's side of a conversation."""

    project: str | None = None
    session: str | None = None
    model: str | None = None
    headless: bool = False
    task: str | None = None
    """The id of the sub-agent whose thread it is."""
    agent: str | None = None
    """A sub-agent's name."""
    uncalled: bool = False
    """No call launched this sub-agent, so its own turns are its runs."""
    turn: Turn | None = None
    resting: bool = False
    """A turn has ended, and nobody has asked for another."""
    last_usage: str | None = None
    dated: int = 0
    """The time of the newest line that had one."""
    seen: list[str] = field(default_factory=list)
    """What its reader has taken in lately, and must not take in again."""
    totals: tuple[int, int] | None = None
    """Input and output, for a program that writes running totals."""
    forked: bool = False
    inherited: bool = False
    """These lines are a copy of those of the thread that it was forked from."""


Threads = dict[str, Thread]
"""Those of one file. The first agent's has the empty key."""


class Call(NamedTuple):
    """A sub-agent was dispatched."""

    id: str
    agent: str | None
    description: str | None
    model: str | None


@dataclass(frozen=True, slots=True)
class Launch:
    """A dispatch that has not ended."""

    call: Call
    started: int | None
    session: str | None
    task: str | None = None


@dataclass(frozen=True, slots=True)
class Ending:
    """How a sub-agent's caller saw it end."""

    time: int
    judgement: Judgement | None
    """None when the user cancelled it."""
    duration_ms: int | None


class Returned(NamedTuple):
    """A call's result. For an agent in the background it is only a receipt, with no ending."""

    ending: Ending | None
    task: str | None = None
    agent: str | None = None
    model: str | None = None


class OwnReport(NamedTuple):
    """How a run ends in the sub-agent's own thread."""

    time: int
    judgement: Judgement
    handed_back: bool = False


class TranscriptState(Struct):
    """What is known of sub-agents, over all files, oldest first."""

    runs: dict[str, Launch] = field(default_factory=dict)
    """By call id."""
    launched: dict[str, str] = field(default_factory=dict)
    """The call id of each task id."""
    notices: dict[str, Ending] = field(default_factory=dict)
    """By task id; awaiting a receipt or a report."""
    ended: dict[str, bool] = field(default_factory=dict)
    """By call id: whether the user stopped it."""
    early: dict[str, Returned] = field(default_factory=dict)
    """By call id: results that were read before their call."""
    tasks: dict[str, Launch] = field(default_factory=dict)
    """The last launch of each task id, which may be resumed."""
    own: dict[str, dict[int, OwnReport]] = field(default_factory=dict)
    """By task id, and by the time at which that part of its thread began."""
    endings: list[tuple[Launch, Ending]] = field(default_factory=list)
    """These wait for what the sub-agent's own thread says."""

    def trim(self, limit: int) -> None:
        """Forget the oldest of each kind beyond `limit`."""
        for entries in (self.runs, self.launched, self.ended, self.early, self.tasks, self.own):
            for key in list(islice(entries, max(0, len(entries) - limit))):
                del entries[key]
        # Most are of shell commands, and must not crowd out one that an agent waits on.
        unmatched = [task_id for task_id in self.notices if task_id not in self.launched]
        for task_id in unmatched[:-limit]:
            del self.notices[task_id]
