"""What an agent tells its tenant, call by call and run by run.

A summary replaces the last one, but each of these counts. So they are numbered, and a tenant takes
each once, in the order of `IN_ORDER`.
"""

from collections.abc import Sequence
from operator import attrgetter

from msgspec import Struct, field, msgpack

from fleetpulse.scorers.incidents.evidence import Changed, Evidence, majority

MAX_REPORTS = 1024
"""That an agent holds for a driver which never takes them out."""


class Failure(Struct, array_like=True, gc=False):
    evidence: Evidence
    changed: Changed


def shared_changes(failures: Sequence[Failure]) -> Changed:
    """The changes that over half of them saw."""
    names = sorted({name for each in failures for name in each.changed})
    shared = {name: majority([each.changed.get(name) for each in failures]) for name in names}
    return {name: change for name, change in shared.items() if change}


class _Report(Struct, array_like=True, kw_only=True, gc=False):
    """`agent` and `number` are filled in by `PendingReports.take`."""

    agent: str = ""
    number: int = 0


class CallReport(_Report, tag=0):
    time: int
    tool: str
    failure: Failure | None = None


class Standing(Struct, array_like=True, frozen=True, gc=False):
    slot: int = 0
    """When an agent last ended a run, in `outage.SLOT_MS`. 0 is never."""
    failing: bool = False


class StandingReport(_Report, tag=1):
    time: int
    before: Standing
    after: Standing
    failure: Failure | None = None


class ForgottenReport(_Report, tag=2):
    """An agent's last. Its name goes from the evidence that the earlier ones gave."""

    time: int


Report = CallReport | StandingReport | ForgottenReport
IN_ORDER = attrgetter("time", "agent", "number")
REPORTS_DECODER = msgpack.Decoder(list[Report])

_encode = msgpack.Encoder().encode
_LIST_OF = b"\xdd"  # MessagePack's mark for a list, before its length in four bytes


class PendingReports(Struct, array_like=True, gc=False):
    """An agent's reports, until whoever drives the step takes them out.

    They are packed, since a busy worker holds half a minute of its calls in these.
    """

    taken: int = 0
    size: int = 0
    packed: bytearray = field(default_factory=bytearray)

    def add(self, report: Report) -> None:
        self.packed += _encode(report)
        self.size += 1

    def take(self, agent: str) -> list[Report]:
        reports = REPORTS_DECODER.decode(_LIST_OF + self.size.to_bytes(4) + self.packed)
        for number, report in enumerate(reports, self.taken):
            report.agent, report.number = agent, number
        self.taken, self.size, self.packed = self.taken + self.size, 0, bytearray()
        return reports
