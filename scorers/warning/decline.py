"""A decline, from `w.declining` to `w.steady`. It lasts while any channel is at fault."""

from typing import Literal, Self, TypedDict

from msgspec import Struct, field

from fleetpulse.schemas.settings.warning import WarningSettings
from fleetpulse.scorers.core.words import listed
from fleetpulse.scorers.model import Context
from fleetpulse.scorers.warning.baseline import DROP, Baseline, shortfall

Ending = Literal["retired", "new_normal", "lapsed", "recovered"]

# The first that holds for any channel speaks for the decline: "recovered" must be true of all.
_ENDINGS: dict[Ending, str] = {
    "retired": "{agent}'s early warning no longer stands: it has retired",
    "new_normal": "{agent} has not recovered, but its lower level in {channels} has lasted long "
    "enough to be its new normal",
    "lapsed": "{agent}'s early warning no longer stands: there is no recent evidence on {channels}",
    "recovered": "{agent} is back to its usual level in {channels}",
}
_RECOVERED = 300
"""The odds at which a channel is back. Ending takes evidence too, so the warning does not flap."""


class Fall(TypedDict):
    channel: str
    usual: float
    recent: float


class Fault(Struct, array_like=True, gc=False):
    actions: int = 0
    """The agent's scored actions since the channel was blamed."""
    recovery: float = 1.0
    """A CUSUM, as odds, of the usual level against the lower one."""


class Decline(Struct, kw_only=True, omit_defaults=True, gc=False):
    opened: str = ""
    """The id of the `w.declining` event."""
    faults: dict[str, Fault] = field(default_factory=dict)
    endings: dict[str, Ending] = field(default_factory=dict)
    """What became of the channels that are no longer at fault."""
    since: int | None = None
    """None in state from before this was kept."""

    @classmethod
    def open(
        cls, names: list[str], baselines: dict[str, Baseline], w: float, time: int, ctx: Context
    ) -> Self:
        decline = cls(faults={name: Fault() for name in names}, since=time)
        levels = decline.levels(baselines)
        falls = ", ".join(
            "{channel} fell from {usual:.2f} to {recent:.2f}".format_map(each) for each in levels
        )
        decline.opened = ctx.emit(
            "w.declining",
            time,
            f"{ctx.name} is doing worse than usual: {falls}; its W is {w:.2f}",
            change=("steady", "declining"),
            value=w,
            details={"channels": levels},
        )
        return decline

    def levels(self, baselines: dict[str, Baseline]) -> list[Fall]:
        return [
            {"channel": name, "usual": baselines[name].usual, "recent": baselines[name].recent}
            for name in self.faults
        ]

    def blame(self, name: str) -> None:
        self.faults[name] = Fault()

    def weigh(self, name: str, x: float, level: float, baseline: Baseline) -> None:
        """Take in an action of a channel at fault, which is held to `level`."""
        fault = self.faults[name]
        # Capped, or a half recovery from a deep drop would pass for a whole one.
        drop = min(max(level - baseline.recent, DROP / 2), DROP)
        fault.recovery = max(1.0, fault.recovery / (1 + drop * shortfall(x, level)))
        baseline.follow(x)
        if fault.recovery >= _RECOVERED:
            baseline.resume()
            self.release(name, "recovered")

    def age(self, baselines: dict[str, Baseline], settings: WarningSettings) -> None:
        """Count an action of any channel, so that a rare one cannot hold the warning for ever."""
        for name, fault in list(self.faults.items()):
            fault.actions += 1
            if fault.actions >= settings.w_warning_settle_actions:
                baselines[name].settle()
                self.release(name, "new_normal")

    def release(self, name: str, why: Ending) -> None:
        del self.faults[name]
        self.endings[name] = why

    def close(self, w: float | None, time: int, ctx: Context) -> None:
        reason = next(why for why in _ENDINGS if why in self.endings.values())
        channels = listed(name for name, why in self.endings.items() if why == reason)
        ctx.emit(
            "w.steady",
            time,
            _ENDINGS[reason].format(agent=ctx.name, channels=channels),
            change=("declining", "steady"),
            value=w,
            resolves=self.opened,
            details={"reason": reason, "endings": self.endings},
        )
