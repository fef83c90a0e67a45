"""`tokens.rose`: an agent's runs take far more tokens than they used to."""

from typing import ClassVar, Literal, TypedDict

from fleetpulse.schemas.actions import Dispatch, ModelCall
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS, SECOND_MS
from fleetpulse.scorers.core.days import MonthCounts
from fleetpulse.scorers.core.past import is_history
from fleetpulse.scorers.incidents.detectors import Ending
from fleetpulse.scorers.incidents.detectors.tokens import TokenDetector
from fleetpulse.scorers.incidents.evidence import evidence_cards, unpacked
from fleetpulse.scorers.incidents.run import MAX_TOKENS, Run
from fleetpulse.scorers.model import NEVER, AgentContext, AgentModel, View

_Why = Ending | Literal["lapsed", "retired"]
_ENDINGS: dict[_Why, str] = {
    "recovered": "{agent}'s runs take as many tokens as they used to",
    "new_normal": "{agent}'s runs have taken more tokens for long enough to be its new normal",
    "lapsed": "{agent}'s rise in tokens no longer stands: it has stopped reporting them",
    "retired": "{agent}'s rise in tokens no longer stands: it has retired",
}


class TokensCard(TypedDict):
    input: int
    output: int
    usual: float | None
    recent: float | None
    risen: bool


class Tokens(AgentModel):
    kinds: ClassVar = (ModelCall, Dispatch)
    learns_from_imports: ClassVar = True

    input: int = 0
    output: int = 0
    detector: TokenDetector | None = None
    newest: int = 0
    opened: str | None = None
    by_day: MonthCounts | None = None

    def apply(self, action: ModelCall | Dispatch, ctx: AgentContext) -> None:
        if type(action) is not Dispatch:
            self._count(action.input_tokens or 0, action.output_tokens or 0, action.time)
            return
        run = ctx.run or Run()
        read = run.input_tokens if action.input_tokens is None else action.input_tokens
        written = run.output_tokens if action.output_tokens is None else action.output_tokens
        if not (read or written):
            return
        # Its model calls have been counted already.
        self._count(
            max(0, read - run.input_tokens), max(0, written - run.output_tokens), action.time
        )
        if ctx.past and is_history(action.time, self.newest, ctx.settings):
            return
        # A crash cuts a run short, so it says nothing of what a run takes.
        if action.outcome != "errored" and not ctx.retired:
            self.newest = max(self.newest, action.time)
            detector = self.detector = self.detector or TokenDetector()
            if not detector.update(read + written, ctx.settings):
                return
            if detector.alarmed:
                self._open(detector, ctx)
            else:
                self._close(detector.ending, self.newest, ctx)

    def deadline(self, settings: ScoringSettings) -> int:
        lapse_ms = round(settings.incident_lapse_seconds * SECOND_MS)
        return self.newest + lapse_ms if self.opened else NEVER

    def expire(self, time: int, ctx: AgentContext) -> None:
        self._close("lapsed", time, ctx)
        self.detector = None

    def retire(self, time: int, ctx: AgentContext) -> None:
        if self.opened:
            self._close("retired", max(time, self.newest), ctx)
            self.detector = None

    def card(self, view: View) -> TokensCard | None:
        if not (self.input or self.output):
            return None
        return {
            "input": self.input,
            "output": self.output,
            "usual": self.detector.usual if self.detector else None,
            "recent": self.detector.recent if self.detector else None,
            "risen": bool(self.opened),
        }

    def _count(self, read: int, written: int, time: int) -> None:
        if self.input + read > MAX_TOKENS or self.output + written > MAX_TOKENS:
            read = min(read, MAX_TOKENS - self.input)
            written = min(written, MAX_TOKENS - self.output)
        if read or written:
            self.input += read
            self.output += written
            by_day = self.by_day = self.by_day or MonthCounts(2)
            day = time // DAY_MS
            by_day.add(day, 0, read)
            by_day.add(day, 1, written)

    def _open(self, detector: TokenDetector, ctx: AgentContext) -> None:
        history = ctx.subject.history
        behind = unpacked(history.ended)[-max(detector.stretch, 1) :]
        self.opened = ctx.emit(
            "tokens.rose",
            self.newest,
            f"{ctx.name}'s tokens rose: {rise(detector.recent, detector.usual)}",
            change=("steady", "risen"),
            value=detector.recent,
            details={
                "usual": detector.usual,
                "recent": detector.recent,
                "evidence": evidence_cards(behind, ctx.settings),
                "changed": ctx.changed(detector.stretch),
            },
        )
        ctx.wake(self.deadline(ctx.settings))

    def _close(self, why: _Why, time: int, ctx: AgentContext) -> None:
        opened, self.opened = self.opened, None
        ctx.emit(
            "tokens.steady",
            time,
            _ENDINGS[why].format(agent=ctx.name),
            change=("risen", "steady"),
            value=self.detector.recent if self.detector else None,
            resolves=opened,
            details={"reason": why},
        )


def rise(recent: float | None, usual: float | None) -> str:
    return f"a run takes about {recent or 0:,.0f}, against a usual {usual or 0:,.0f}"
