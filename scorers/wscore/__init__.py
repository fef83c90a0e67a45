"""The W-score: how well an agent's recent actions fit what its fleet asks of it.

Each scored action moves one of four channels. W is their geometric mean, so one weak channel
drags it down. The idea is from Mumega's W-score essay; the formula is ours.
"""

from typing import ClassVar, Literal

from msgspec import field, structs

from fleetpulse.schemas.actions import Decision, Dispatch, MemoryWrite, Receipt, Task
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS, SECOND_MS
from fleetpulse.scorers.core.maths import settled
from fleetpulse.scorers.core.past import is_history
from fleetpulse.scorers.model import NEVER, AgentModel, Context, Subject, View
from fleetpulse.scorers.warning import EarlyWarning, WarningCard
from fleetpulse.scorers.wscore.channels import (
    CHANNELS,
    MARK_EVERY,
    Channel,
    Scored,
    dispatch_value,
    memory_value,
    task_value,
)
from fleetpulse.scorers.wscore.episode import Episode, EpisodeCard
from fleetpulse.scorers.wscore.graded import EVALUATED, GradedRuns
from fleetpulse.scorers.wscore.history import HistoryCard, WHistory
from fleetpulse.scorers.wscore.past import PastSequence, weigh
from fleetpulse.scorers.wscore.slips import SlipCard, Slips

_POOR = 0.75
"""An action under this value may be cited as evidence."""


class WFigures(EpisodeCard, WarningCard):
    score: float
    provisional: bool
    channels: dict[str, float | None]
    counting: list[str]


class WCard(WFigures, HistoryCard):
    actions: int
    channel_actions: dict[str, int]
    channel_sums: dict[str, list[float]]
    slips: list[SlipCard]


class TenantWCard(EpisodeCard):
    score: float
    memory_w: float | None
    agents: int


def judged_score(w: WFigures) -> float | None:
    """W, once it rests on enough actions to act on."""
    return None if w["provisional"] else w["score"]


def counting_channels(w: WFigures) -> dict[str, float]:
    channels = w["channels"].items()
    return {name: value for name, value in channels if value is not None and name in w["counting"]}


class WScore(AgentModel):
    kinds: ClassVar = (Task, Dispatch, MemoryWrite, Receipt, Decision)
    learns_from_imports: ClassVar = True

    channels: dict[str, Channel] = field(default_factory=dict)
    score: float | None = None
    provisional: bool = True
    newest: int = 0
    """The time of the newest scored action."""
    stale_at: int = 0
    """No channel is due to be emptied before this."""
    run: int = 0
    """Decisions in a row with the same sign, and with that sign."""
    last_hash: str | None = None
    episode: Episode = field(default_factory=Episode)
    history: WHistory = field(default_factory=WHistory)
    slips: Slips = field(default_factory=Slips)
    warning: EarlyWarning = field(default_factory=EarlyWarning)
    graded: GradedRuns | None = None
    past: PastSequence | None = None

    def apply(self, action: Scored, ctx: Context) -> None:
        if ctx.retired:
            return
        settings, time = ctx.settings, action.time
        if time < self.newest and self._is_history(action, settings):
            self._apply_history(action, ctx)
            return
        name, x = _grade(action, self, settings)
        if x is None:
            return
        if time >= self.stale_at:
            self._empty_stale_channels(time, ctx)
        if time > self.newest:
            self.newest = time
        channel = self.channels.get(name)
        if channel is None:
            channel = self.channels[name] = Channel()
            self.stale_at = 0
            ctx.wake(self._lapses_at(settings))

        decay = settings.w_decay
        repeats = _repeats(action, self, settings) if type(action) is Decision else 1
        if action.run and name == "gate" and self._counted(action, action.run, x, channel, decay):
            if type(action) is Dispatch:
                return
            repeats = 0
        else:
            channel.actions += 1
        while repeats:  # `Channel.add`, written out: the call would cost more than the sums.
            if not channel.updates % MARK_EVERY:
                channel.mark(time)
            channel.updates += 1
            channel.total = decay * channel.total + x
            channel.weight = decay * channel.weight + 1.0
            repeats -= 1
        if time > channel.newest:
            channel.newest = time

        before, w = self.score, self._combine(settings)
        if before is not None and w < before:
            self.slips.note(action, name, x, before - w)
        if x < _POOR and (x < w or x < settings.w_low):
            ctx.blame(action)
        self.history.record(w, self.newest // DAY_MS, action.session)
        self.warning.observe(name, x, w, self.newest, ctx)
        if w < settings.w_low or self.episode.opened:
            # A late action counts now: dating an episode back would bring governance forward.
            known = None if self.provisional else w
            self.episode.observe(known, self.newest, ctx, self.counting(settings))

    def deadline(self, settings: ScoringSettings) -> int:
        return min(self.episode.deadline(settings), self._lapses_at(settings))

    def expire(self, time: int, ctx: Context) -> None:
        if self.episode.deadline(ctx.settings) <= time:
            self.episode.expire(time, ctx)
        else:
            self.lapse(time, ctx, "lapsed")

    def belies(self, subject: Subject, settings: ScoringSettings) -> bool:
        return self.episode.belies(None if self.provisional else self.score, settings)

    def rejudge(self, time: int, ctx: Context) -> None:
        settings = ctx.settings
        if self.belies(ctx.subject, settings) and time < self._lapses_at(settings):
            self.episode.observe(self.score, max(time, self.newest), ctx, self.counting(settings))

    def retire(self, time: int, ctx: Context) -> None:
        self.lapse(time, ctx)

    def end_import(self) -> None:
        self.past = None

    def lapse(self, time: int, ctx: Context, why: Literal["lapsed", "retired"] = "retired") -> None:
        """Forget the channels: W is unknown until there is new evidence."""
        if not self.channels:
            return
        time = max(time, self.newest)
        for name in self.channels:
            self.warning.forget(name, why, time, ctx)
        self.channels.clear()
        self.slips = Slips()
        self.score, self.provisional, self.run = None, True, 0
        self.graded = self.past = None
        self.history.record(None, time // DAY_MS, None)
        self.episode.observe(None, time, ctx, retired=why == "retired")

    def known(self, view: View) -> bool:
        """Whether there is a W. Live, the lapse itself may still be waiting out a grace."""
        return bool(self.channels) and view.now < self._lapses_at(view.settings)

    def counting(self, settings: ScoringSettings) -> dict[str, float]:
        """The values of the channels that hold enough actions to count."""
        return {
            name: channel.value
            for name, channel in self.channels.items()
            if channel.actions >= settings.w_channel_min_actions
        }

    def figures(self, view: View) -> WFigures | None:
        if self.score is None or not self.known(view):
            return None
        held = self.channels
        return {
            "score": self.score,
            "provisional": self.provisional,
            **self.episode.card(view.now),
            **self.warning.card(),
            "channels": {name: held[name].value if name in held else None for name in CHANNELS},
            "counting": sorted(self.counting(view.settings)),
        }

    def card(self, view: View) -> WCard | None:
        if not (figures := self.figures(view)):
            return None
        held = self.channels
        return {
            **figures,
            "actions": sum(channel.actions for channel in held.values()),
            "channel_actions": {name: held[name].actions for name in CHANNELS if name in held},
            "channel_sums": {name: [c.total, c.weight] for name, c in held.items()},
            **self.history.card(view.today),
            "slips": self.slips.card(),
        }

    def _is_history(self, action: Scored, settings: ScoringSettings) -> bool:
        """The evaluation of one of the last runs is about the present, however late it comes."""
        if not is_history(action.time, self.newest, settings):
            return False
        gate, graded = self.channels.get("gate"), self.graded
        if not (type(action) is Task and action.run and gate and graded):
            return True
        return not graded.holds(action.run) or is_history(
            action.time, gate.reaches_back_to, settings
        )

    def _apply_history(self, action: Scored, ctx: Context) -> None:
        """It moves W as it would have in its time, and any event is dated then."""
        settings, time, episode = ctx.settings, action.time, self.episode
        sequence = self.past = self.past or PastSequence()
        name, x = _grade(action, sequence, settings)
        held = self.channels.get(name)
        # So long before the next action that is known, it would have lapsed.
        followed_at = held.reaches_back_to if held else self.newest
        if x is None or self.score is None or followed_at - time >= _lapse_ms(settings):
            return
        channel = self.channels[name] = structs.replace(held) if held else Channel()
        repeats = _repeats(action, sequence, settings) if type(action) is Decision else 1
        weigh(channel, sequence, action, x, repeats, settings)
        self.stale_at = 0

        before, w = self.score, self._combine(settings)
        last_event = "w.governance" if episode.governance else "w.low"
        since = ctx.subject.fired_at.get(last_event, episode.clock) if episode.opened else 0
        if is_history(time, since, settings):
            if w > before and settled(w) >= settings.w_low:  # It must not end a later episode.
                self._take_back(name, held, settings)
        else:
            if not episode.opened or settled(w) >= settings.w_recovered:
                episode.clock = max(time, since)
            if x < _POOR and (x < w or x < settings.w_low):
                ctx.blame(action)
            episode.observe(None if self.provisional else w, time, ctx, self.counting(settings))
        self.history.record(self.score, self.newest // DAY_MS, None)

    def _take_back(self, name: str, held: Channel | None, settings: ScoringSettings) -> None:
        if held:
            self.channels[name] = held
        else:
            del self.channels[name]
        self._combine(settings)

    def _counted(self, action: Scored, run: str, x: float, gate: Channel, decay: float) -> bool:
        """Whether the run has its place in the gate already. An evaluation takes that over."""
        self.graded = self.graded or GradedRuns()
        is_task = type(action) is Task
        other = self.graded.pair(run, gate.updates, EVALUATED if is_task else x)
        if other and is_task:
            place, value = other
            age = (gate.updates - 1 - place) % 2**32
            gate.total = max(0.0, gate.total + (x - value) * decay**age)
        return other is not None

    def _combine(self, settings: ScoringSettings) -> float:
        product, counted, actions, least = 1.0, 0, 0, settings.w_channel_min_actions
        for channel in self.channels.values():
            if channel.actions >= least:
                product *= (channel.total + 0.5) / (channel.weight + 1.0)
                counted += 1
                actions += channel.actions
        if not counted:
            for channel in self.channels.values():
                product *= channel.value
                counted += 1
        w: float = product ** (1 / counted)
        self.score, self.provisional = w, actions < settings.w_min_actions
        return w

    def _empty_stale_channels(self, time: int, ctx: Context) -> None:
        lapse_ms = _lapse_ms(ctx.settings)
        held = {name: c for name, c in self.channels.items() if time - c.newest < lapse_ms}
        for name in self.channels:
            if name not in held:
                self.warning.forget(name, "lapsed", max(time, self.newest), ctx)
        self.channels = held
        self.stale_at = min((c.newest for c in held.values()), default=0) + lapse_ms
        if "gate" not in held:
            self.graded = None
        if "decision" not in held:
            self.run = 0

    def _lapses_at(self, settings: ScoringSettings) -> int:
        return self.newest + _lapse_ms(settings) if self.channels else NEVER


def _lapse_ms(settings: ScoringSettings) -> int:
    return round(settings.w_lapse_seconds * SECOND_MS)


def _grade(
    action: Scored, sequence: WScore | PastSequence, settings: ScoringSettings
) -> tuple[str, float | None]:
    if type(action) is Task:
        return "gate", task_value(action, settings)
    if type(action) is Dispatch:
        return "gate", dispatch_value(action, settings)
    if type(action) is MemoryWrite:
        return "memory", memory_value(action, settings)
    if type(action) is Decision:
        return "decision", (1 + action.score) / 2
    assert type(action) is Receipt  # `isinstance` takes several times as long to say no.
    linked = action.prev is None or sequence.last_hash in (None, action.prev)
    if action.hash is not None:
        sequence.last_hash = action.hash
    return "audit", 1.0 if linked and not action.faults else 0.0


def _repeats(decision: Decision, sequence: WScore | PastSequence, settings: ScoringSettings) -> int:
    """Decisions compound: the k-th in a row with one sign is applied k times, up to a limit."""
    score, run, most = decision.score, sequence.run, settings.w_max_compounding
    sign = 1 if score > 0.0 else -1 if score < 0.0 else 0
    run = sequence.run = run + sign if run * sign > 0 else sign
    return (run * sign if run * sign < most else most) or 1
