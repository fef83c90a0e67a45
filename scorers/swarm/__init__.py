"""SWARM for one agent: the quality of what it accepts, and the coherence of what it decides.

The figures are those of swarm-safety (github.com/swarm-ai-safety/swarm), kept as sums by day.
"""

from typing import ClassVar

from msgspec import field
from xxhash import xxh3_64_intdigest

from fleetpulse.schemas.actions import Interaction, Replay
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.core.maths import settled
from fleetpulse.scorers.core.past import is_history
from fleetpulse.scorers.model import AgentModel, Context, View
from fleetpulse.scorers.swarm.decisions import Answers
from fleetpulse.scorers.swarm.regime import RegimeWatch, SwarmCard, swarm_card
from fleetpulse.scorers.swarm.sums import (
    ACCEPTED,
    DECISIONS,
    REJECTED,
    WIDTH,
    Days,
    Sums,
    SwarmFigures,
    window_days,
)

# The clock that reads the window may be a little behind the newest action.
_SPARE_DAYS = 2


class Swarm(AgentModel):
    kinds: ClassVar = (Interaction, Replay)

    days: Days = field(default_factory=dict)
    newest: int = 0
    oldest: int = 0
    """Days before this have been let go, for good: a wider window must not bring back a part."""
    decisions: dict[int, Answers] = field(default_factory=dict)
    """By the hash of their ids, the least recently replayed first."""
    seen: int = 0
    watch: RegimeWatch = field(default_factory=RegimeWatch)
    newest_time: int = 0

    @property
    def open_event(self) -> str | None:
        return self.watch.told.opened

    def apply(self, action: Interaction | Replay, ctx: Context) -> None:
        settings, day = ctx.settings, action.time // DAY_MS
        if day > self.newest:
            self._start_day(day, settings)
        past = False
        if action.time >= self.newest_time:
            self.newest_time = action.time
        else:
            past = is_history(action.time, self.newest_time, settings)
        if isinstance(action, Interaction):
            self._interact(action, day, settings)
        else:
            self._replay(action, day, past, ctx)
        if past:
            return
        self.seen += 1
        if self.seen % settings.swarm_check_every == 0 and not ctx.retired:
            self.watch.check(self._window(self.newest, settings), action.time, ctx)

    def figures(self, view: View) -> SwarmFigures | None:
        sums = self._window(view.today, view.settings)
        return None if sums.empty else sums.figures()

    def card(self, view: View) -> SwarmCard | None:
        return swarm_card(self._window(view.today, view.settings), view.settings)

    def copy_of_days(self) -> Days:
        return {day: row.copy() for day, row in self.days.items()}

    def _interact(self, action: Interaction, day: int, settings: ScoringSettings) -> None:
        row, p = self._row(day), action.p
        at = ACCEPTED if action.accepted else REJECTED
        row[at] += 1
        row[at + 1] += p
        row[at + 2] += p * p
        row[at + 3] += 1.5 * p - 0.5 if action.payoff is None else action.payoff
        row[at + 4] += settled(p) >= settings.swarm_beneficial

    def _replay(self, action: Replay, day: int, past: bool, ctx: Context) -> None:
        decisions, key = self.decisions, xxh3_64_intdigest(action.decision_id.encode())
        if past and key not in decisions and len(decisions) >= ctx.settings.max_decisions:
            oldest = next(iter(decisions.values()))
            if oldest.day >= day:
                ctx.overflow("max_decisions")  # It must not push out a newer one.
                return
        if answers := decisions.get(key) if past else decisions.pop(key, None):
            self._withdraw(answers)
        decisions[key] = answers = answers or Answers(day, {})
        answers.add(action, day, ctx, past)
        row = self._row(answers.day)
        for column, amount in enumerate(answers.sums(), DECISIONS):
            row[column] += amount
        while len(decisions) > ctx.settings.max_decisions:
            self._withdraw(decisions.pop(next(iter(decisions))))
            ctx.overflow("max_decisions")

    def _withdraw(self, answers: Answers) -> None:
        if row := self.days.get(answers.day):
            for column, amount in enumerate(answers.sums(), DECISIONS):
                row[column] -= amount

    def _row(self, day: int) -> list[float]:
        """The sums of a day. Those of a day that is too old to count are not kept."""
        row = self.days.get(day)
        if row is None:
            row = [0.0] * WIDTH
            if day >= self.oldest:
                self.days[day] = row
        return row

    def _start_day(self, day: int, settings: ScoringSettings) -> None:
        self.newest = day
        self.oldest = max(self.oldest, window_days(day, settings).start - _SPARE_DAYS)
        self.days = {kept: row for kept, row in self.days.items() if kept >= self.oldest}

    def _window(self, today: int, settings: ScoringSettings) -> Sums:
        return Sums.of(filter(None, map(self.days.get, window_days(today, settings))))
