"""The early warning: are an agent's recent actions worse than its own past? The method is ours.

A Shiryaev–Roberts test over a few ways of getting worse. Each action stakes up to one unit on
the ways that involve its channel, and multiplies what they hold by its likelihood ratio.
For a steady agent the bets are fair at best, so the evidence grows by no more than one an action
on average, and takes `w_warning_threshold` actions or more to get there by chance. A channel whose
faults come in bursts is expected to do worse just after one, which keeps the bets on it fair.
"""

from typing import Literal, TypedDict

from msgspec import Struct, field

from fleetpulse.schemas.settings.warning import WarningSettings
from fleetpulse.schemas.times import format_time
from fleetpulse.scorers.model import Context
from fleetpulse.scorers.warning.baseline import DROP, Baseline
from fleetpulse.scorers.warning.decline import Decline, Fall

# The ways of getting worse: how far each drops, and its share of an action's stake.
_ALONE_DROP, _ALONE_STAKE = 0.33, 0.55
_UNGATED_STAKE = 0.25
_OVERALL_DROP, _OVERALL_STAKE = 0.13, 0.2

_SUSPECT = 8
"""The odds of its own dip at which a channel shares the blame for a broad decline."""
_GUILTY = 300
"""The odds at which a channel joins a decline that is under way."""


class WarningCard(TypedDict):
    declining: bool
    declining_channels: list[Fall]
    declining_since: str | None


class EarlyWarning(Struct, kw_only=True, omit_defaults=True, gc=False):
    baselines: dict[str, Baseline] = field(default_factory=dict)
    alone: dict[str, float] = field(default_factory=dict)
    """The evidence that one channel has dropped sharply."""
    ungated: float = 0.0
    """That all have dropped but the gate: the work still passes, and the rest is slipping."""
    overall: float = 0.0
    """That all have dropped a little, which is how a slide begins."""
    decline: Decline | None = None

    @property
    def evidence(self) -> float:
        return sum(self.alone.values(), self.ungated + self.overall)

    def observe(self, name: str, x: float, w: float, time: int, ctx: Context) -> None:
        """Take in an action that gave the channel `name` the value x, and left W at `w`."""
        settings = ctx.settings
        baseline = self.baselines.get(name)
        if baseline is None:
            baseline = self.baselines[name] = Baseline()
        if self.decline:
            self._follow(self.decline, name, x, settings)
            self._end_if_over(self.decline, w, time, ctx)
            return

        short = baseline.learn(x, settings.w_warning_ceiling, settings.w_warning_memory_actions)
        alone = self.alone
        alone[name] = (alone.get(name, 0.0) + _ALONE_STAKE) * (1.0 + _ALONE_DROP * short)
        self.overall = (self.overall + _OVERALL_STAKE) * (1.0 + _OVERALL_DROP * short)
        if name != "gate":
            self.ungated = (self.ungated + _UNGATED_STAKE) * (1.0 + DROP * short)
        # Only a poor action raises the alarm, so that there is always a dip to show.
        if short <= 0.0:
            return
        evidence = self.ungated + self.overall
        for each in alone.values():  # quicker than `sum`, for so few
            evidence += each
        if evidence >= settings.w_warning_threshold and baseline.dip.weight:
            self.decline = Decline.open(self._at_fault(), self.baselines, w, time, ctx)
            self.alone.clear()
            self.ungated = self.overall = 0.0

    def forget(self, name: str, why: Literal["lapsed", "retired"], time: int, ctx: Context) -> None:
        """The channel was emptied, so its past no longer counts."""
        self.baselines.pop(name, None)
        self.alone.pop(name, None)
        self.ungated = self.overall = 0.0
        if (decline := self.decline) and name in decline.faults:
            decline.release(name, why)
            self._end_if_over(decline, None, time, ctx)

    def card(self) -> WarningCard:
        decline = self.decline
        return {
            "declining": decline is not None,
            "declining_channels": decline.levels(self.baselines) if decline else [],
            "declining_since": format_time(decline.since) if decline and decline.since else None,
        }

    def _follow(self, decline: Decline, name: str, x: float, settings: WarningSettings) -> None:
        """During a decline, a channel at fault may recover, and any other may join it."""
        baseline, ceiling = self.baselines[name], settings.w_warning_ceiling
        if name in decline.faults:
            decline.weigh(name, x, baseline.former(ceiling), baseline)
        else:
            baseline.learn(x, ceiling, settings.w_warning_memory_actions)
            if baseline.dip.odds >= _GUILTY:
                decline.blame(name)
        decline.age(self.baselines, settings)

    def _at_fault(self) -> list[str]:
        """The channels to name, the surest first."""
        odds = {name: each.dip.odds for name, each in self.baselines.items()}
        surest, *others = sorted(odds, key=odds.__getitem__, reverse=True)
        broad = self.alone.get(surest, 0.0) < self.evidence / 2
        return [
            surest,
            *(name for name in others if odds[name] >= (_SUSPECT if broad else _GUILTY)),
        ]

    def _end_if_over(self, decline: Decline, w: float | None, time: int, ctx: Context) -> None:
        if not decline.faults:
            decline.close(w, time, ctx)
            self.decline = None
