"""The last actions that lowered an agent's W, so that a score can say where it came from."""

from typing import TypedDict

from msgspec import Struct, msgpack

from fleetpulse.schemas.actions import Dispatch, MemoryWrite, Receipt, Task
from fleetpulse.schemas.times import format_time
from fleetpulse.scorers.core import packed
from fleetpulse.scorers.wscore.channels import Scored

_KEPT = 10
_LEAST_COST = 0.002  # so that near-perfect actions do not crowd out the ones that matter
_NOTE_CHARS = 60


class Slip(Struct, array_like=True, gc=False):
    time: int
    channel: str
    value: float
    cost: float
    """How far W fell."""
    what: str


class SlipCard(TypedDict):
    time: str
    channel: str
    value: float
    cost: float
    what: str


_unpack = msgpack.Decoder(list[Slip]).decode


class Slips(Struct, array_like=True, gc=False):
    recent: bytes = packed.NO_ITEMS

    def note(self, action: Scored, channel: str, value: float, cost: float) -> None:
        # A perfect action lowers W only by bringing a young channel into the mean.
        if cost >= _LEAST_COST and value < 1:
            what = _describe(action)[:_NOTE_CHARS]
            slip = Slip(action.time, channel, value, cost, what)
            self.recent = packed.with_item(self.recent, slip, _KEPT)

    def card(self) -> list[SlipCard]:
        return [
            {
                "time": format_time(slip.time),
                "channel": slip.channel,
                "value": slip.value,
                "cost": slip.cost,
                "what": slip.what,
            }
            for slip in _unpack(self.recent)
        ]


def _describe(action: Scored) -> str:
    if isinstance(action, Task):
        tries = f", {action.iterations} iterations" if action.iterations > 1 else ""
        blocks = f", {action.p0_blocks} p0" if action.p0_blocks else ""
        return f"task {action.verdict}{tries}{blocks}"
    if isinstance(action, Dispatch):
        return f"dispatch {action.outcome}" + (f": {action.task}" if action.task else "")
    if isinstance(action, MemoryWrite):
        faults = ["flagged"] * action.flagged + sorted(set(action.rules_broken))
        return f"memory write: {', '.join(faults)}"
    if isinstance(action, Receipt):
        return f"receipt: {', '.join(sorted(set(action.faults))) or 'broken chain'}"
    return f"decision scored {action.score:.2g}"
