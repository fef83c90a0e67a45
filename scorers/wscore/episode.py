"""A spell of low W, for an agent or a tenant.

It opens below `w_low` and ends only at `w_recovered`, so a W that hovers does not flap. Time
below `w_low` adds up within it, and enough of that is a matter for governance.
"""

from typing import TypedDict

from msgspec import Struct

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import SECOND_MS, format_duration
from fleetpulse.scorers.core.maths import settled
from fleetpulse.scorers.core.words import w_text
from fleetpulse.scorers.model import NEVER, Context


class EpisodeCard(TypedDict):
    band: str
    seconds_below: float


class Episode(Struct, kw_only=True, omit_defaults=True, gc=False):
    opened: str | None = None
    """The id of the `w.low` event, while the episode lasts."""
    governance: str | None = None
    w: float = 0.0
    below: bool = False
    below_ms: int = 0
    """Time spent below, up to `clock`."""
    clock: int = 0

    @property
    def band(self) -> str:
        if self.governance:
            return "governance"
        return "low" if self.opened else "ok"

    def observe(
        self,
        w: float | None,
        time: int,
        ctx: Context,
        channels: dict[str, float] | None = None,
        retired: bool = False,
    ) -> None:
        """W is `w` from `time` on; None if it is unknown or provisional, or has `retired`."""
        below = w is not None and settled(w) < ctx.settings.w_low
        if not (below or self.opened):
            return
        self._run_to(time)
        outdated, self.below = self.belies(w, ctx.settings), below
        if w is None:
            why = "it has retired" if retired else "there is too little recent evidence"
            self._end(None, ctx, why)
        elif outdated and not below:
            self._end(None, ctx, "its thresholds have changed")
        elif settled(w) >= ctx.settings.w_recovered:
            self._end(w, ctx)
        else:
            self.w = w
            if not self.opened:
                self._open(ctx, channels)
            ctx.wake(self.deadline(ctx.settings))

    def belies(self, w: float | None, settings: ScoringSettings) -> bool:
        """With these thresholds, its last W would have been judged otherwise."""
        if not self.opened:
            return w is not None and settled(w) < settings.w_low
        last = settled(self.w)
        return self.below != (last < settings.w_low) or last >= settings.w_recovered

    def deadline(self, settings: ScoringSettings) -> int:
        if not self.below or self.governance:
            return NEVER
        return self.clock + max(0, round(settings.w_governance_seconds * SECOND_MS) - self.below_ms)

    def expire(self, time: int, ctx: Context) -> None:
        self._run_to(time)
        seconds = self.below_ms / SECOND_MS
        self.governance = ctx.emit(
            "w.governance",
            time,
            f"{ctx.name} has had a W below {ctx.settings.w_low:g} for "
            f"{format_duration(seconds)} and needs a review",
            change=("low", "governance"),
            value=self.w,
            details={"seconds_below": seconds, "episode": self.opened},
        )

    def card(self, now: int) -> EpisodeCard:
        running = max(0, now - self.clock) if self.below else 0
        return {"band": self.band, "seconds_below": (self.below_ms + running) / SECOND_MS}

    def _run_to(self, time: int) -> None:
        if time > self.clock:
            if self.below:
                self.below_ms += time - self.clock
            self.clock = time

    def _open(self, ctx: Context, channels: dict[str, float] | None) -> None:
        summary = f"{ctx.name}'s W fell to {w_text(self.w)}, below {ctx.settings.w_low:g}"
        if channels:
            weakest = min(channels, key=channels.__getitem__)
            summary += f"; its weakest channel is {weakest}, at {channels[weakest]:.2f}"
        self.opened = ctx.emit(
            "w.low",
            self.clock,
            summary,
            change=("ok", "low"),
            value=self.w,
            details={"channels": channels} if channels else None,
        )

    def _end(self, w: float | None, ctx: Context, why: str = "") -> None:
        ctx.emit(
            "w.cleared" if w is None else "w.recovered",
            self.clock,
            f"{ctx.name}'s low W no longer stands: {why}"
            if w is None
            else f"{ctx.name}'s W recovered to {w:.2f}",
            change=(self.band, "ok"),
            value=w,
            resolves=self.opened,
            details={"seconds_below": self.below_ms / SECOND_MS, "governance": self.governance},
        )
        self.opened = self.governance = None
        self.below_ms = 0
