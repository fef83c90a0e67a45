"""One run, from the first action that names it to its dispatch."""

from msgspec import Struct, field
from xxhash import xxh32_digest

from fleetpulse.schemas.actions import AgentAction, Dispatch, ModelCall
from fleetpulse.schemas.times import MINUTE_MS
from fleetpulse.scorers.incidents.evidence import Evidence
from fleetpulse.scorers.incidents.loops import Repeats

MAX_TOKENS = 2**62
"""Sums stop here, so that they can always be stored."""


_ENDED_RUNS, _HASH_BYTES, _ENTRY_BYTES = 256, 4, 6
_LATE_MINUTES, _MINUTES = 10, 2**16


class EndedRuns(Struct, array_like=True, gc=False):
    """The last runs to end, so that a late step opens none again."""

    entries: bytearray = field(default_factory=bytearray)
    """A hash of each one's name, and the minute of its end in two bytes."""

    def add(self, name: str, time: int) -> None:
        self.entries += xxh32_digest(name.encode()) + (time // MINUTE_MS % _MINUTES).to_bytes(2)
        del self.entries[: -_ENDED_RUNS * _ENTRY_BYTES]

    def covers(self, name: str, time: int) -> bool:
        """A step well after the end belongs to a new run, under a name that is used again."""
        at = self.entries.rfind(xxh32_digest(name.encode()))
        if at < 0 or at % _ENTRY_BYTES:
            return False
        minute = int.from_bytes(self.entries[at + _HASH_BYTES : at + _ENTRY_BYTES])
        return not _LATE_MINUTES < (time // MINUTE_MS - minute) % _MINUTES < _MINUTES - 1440


class Opened(Struct, array_like=True, gc=False):
    """The event that opened an incident."""

    id: str
    time: int


class Run(Struct, omit_defaults=True, gc=False):
    name: str | None = None
    """None stands for whatever an agent does outside any named run."""
    last: int = 0
    """When it last made a step."""
    session: str | None = None
    trace: str | None = None
    instance: str | None = None
    version: str | None = None
    model: str | None = None
    tool: str | None = None
    """Of its last call, as `error_type` is."""
    error_type: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    calls: int = 0
    unsigned: int = 0
    """Tool calls in a row without a signature."""
    repeats: Repeats | None = None
    looping: Opened | None = None
    hung: Opened | None = None
    attended: bool = False
    """As its newest step says."""

    def label(self, action: AgentAction) -> None:
        if action.session:
            self.session = action.session
        if action.trace != self.trace and action.trace:
            self.trace = action.trace
        if action.instance != self.instance and action.instance:
            self.instance = action.instance
        if action.version != self.version and action.version:
            self.version = action.version

    def model_call(self, call: ModelCall) -> None:
        self.tool, self.error_type = None, call.error_type
        read = self.input_tokens + (call.input_tokens or 0)
        written = self.output_tokens + (call.output_tokens or 0)
        self.input_tokens = read if read < MAX_TOKENS else MAX_TOKENS  # `min` is slow
        self.output_tokens = written if written < MAX_TOKENS else MAX_TOKENS
        if call.model:
            self.model = call.model

    def end(self, dispatch: Dispatch) -> None:
        """A last call that failed explains a run that failed, and no other."""
        if dispatch.outcome == "clean" or not self.error_type:
            self.tool = self.error_type = None
        self.last = dispatch.time
        self.model = dispatch.model or self.model
        self.error_type = dispatch.error_type or self.error_type

    def evidence(self) -> Evidence:
        return Evidence(
            self.last,
            self.session,
            self.name,
            self.trace,
            self.instance,
            self.version,
            self.model,
            self.error_type,
            self.tool,
        )


def evidence_of(action: AgentAction, run: Run | None) -> Evidence:
    """An action's own labels, and those of the run that it names or ends."""
    if run and (run.name or type(action) is Dispatch):
        evidence = run.evidence()
        evidence.time = action.time
        return evidence
    labels = action.session, action.run, action.trace, action.instance, action.version
    return Evidence(action.time, *labels)
