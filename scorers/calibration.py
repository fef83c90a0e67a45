"""Calibration: how often an agent that is sent to do something comes back having done it.

The ratio is clean / (total − errored). A crash leaves the denominator, so the error ratio
always stands beside it. From the agent-fitness skill of wrg32786/aigent-os.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal, TypedDict

from msgspec import field, msgpack

from fleetpulse.schemas.actions import Dispatch
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.schemas.vocabulary import OUTCOMES
from fleetpulse.scorers.core import packed
from fleetpulse.scorers.core.days import DayCounts
from fleetpulse.scorers.core.maths import share, wilson
from fleetpulse.scorers.core.past import is_history
from fleetpulse.scorers.core.words import counted, percent
from fleetpulse.scorers.declaration import Alert, Case, Concern, Field, Gauge, Model, Shown
from fleetpulse.scorers.incidents.declaration import FAILING_ALERT
from fleetpulse.scorers.incidents.evidence import unpacked
from fleetpulse.scorers.model import AgentContext, AgentModel, View

FAILING_PAIRS = 3
HIGH_ERROR_RATIO, MIN_DISPATCHES = 0.5, 10
_RECENT = 10
_FAILURES = 100
_TASK_CHARS = 40
_COLUMN = {outcome: column for column, outcome in enumerate(OUTCOMES)}
_unpack = msgpack.Decoder(list[tuple[int, str]]).decode


class Window(TypedDict):
    total: int
    clean: int
    blocked: int
    errored: int
    partial: int
    ratio: float | None
    interval: list[float] | None
    error_ratio: float | None
    repeat_blocker: bool


class CalibrationFigures(TypedDict):
    recent_blocks: int
    """In the last `repeat_blocker_days`."""
    windows: dict[str, Window]


class CalibrationCard(CalibrationFigures, Window):
    recent: str
    last_30d: int
    last_7d: int


class Calibration(AgentModel):
    kinds: ClassVar = (Dispatch,)

    all_time: list[int] = field(default_factory=lambda: [0] * len(OUTCOMES))
    by_day: DayCounts = field(default_factory=lambda: DayCounts(len(OUTCOMES)))
    recent: bytearray = field(default_factory=bytearray)
    """The last dispatches, each as its day times the number of columns, plus its column."""
    failures: bytes = packed.NO_ITEMS
    """The day and task of the last dispatches that were not clean."""

    def apply(self, action: Dispatch, ctx: AgentContext) -> None:
        day, column = action.time // DAY_MS, _COLUMN[action.outcome]
        self.all_time[column] += 1
        self.by_day.add(day, column)
        past = ctx.past and is_history(action.time, self._newest(ctx), ctx.settings)
        entry = day * len(OUTCOMES) + column
        if past:
            days_held = [int(each) // len(OUTCOMES) for each in packed.floats(self.recent)]
            packed.push_beneath(self.recent, entry, self._newer(days_held, day), _RECENT)
        else:
            packed.push(self.recent, entry, _RECENT)
        if action.outcome == "clean":
            return
        task = (action.task or "")[:_TASK_CHARS]
        if past:
            held = _unpack(self.failures)
            held.insert(len(held) - self._newer([each for each, _ in held], day), (day, task))
            self.failures = msgpack.encode(held[-_FAILURES:])
        else:
            self.failures = packed.with_item(self.failures, (day, task), _FAILURES)
        if action.outcome != "blocked":
            return
        # Its event would cite the later blocks, and date their concern back.
        if past and unpacked(ctx.subject.history.blocked)[-1].time > action.time:
            return
        days = ctx.settings.repeat_blocker_days
        blocks = self.by_day.total(day, days, column)
        if blocks == ctx.settings.repeat_blocker_blocks:
            ctx.emit(
                "calibration.repeat_blocker",
                action.time,
                f"{ctx.name} was blocked {counted(blocks, 'time')} in {counted(days, 'day')}; "
                "check its permissions and tools",
                value=float(blocks),
                details={"task": task, "reason": (action.reason or "")[:200] or None},
            )

    def window(self, view: View, days: int | None) -> Window:
        """The counts and ratios over the last `days` days, or over all time."""
        counts = self.all_time if days is None else self.by_day.window(view.today, days)
        clean, blocked, errored, partial = counts
        total = sum(counts)
        return {
            "total": total,
            "clean": clean,
            "blocked": blocked,
            "errored": errored,
            "partial": partial,
            "ratio": share(clean, total - errored),
            "interval": wilson(clean, total - errored),
            "error_ratio": share(errored, total),
            "repeat_blocker": blocked >= view.settings.repeat_blocker_blocks,
        }

    def failing_tasks(self, view: View) -> list[tuple[str, int]]:
        """The tasks that failed most, with their counts."""
        first_day = _first_day(view)
        counts = Counter([task for day, task in _unpack(self.failures) if day >= first_day])
        return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:FAILING_PAIRS]

    def figures(self, view: View) -> CalibrationFigures:
        lately = self.by_day.window(view.today, view.settings.repeat_blocker_days)
        return {
            "recent_blocks": lately[_COLUMN["blocked"]],
            "windows": {"7d": self.window(view, 7), "30d": self.window(view, 30)},
        }

    def card(self, view: View) -> CalibrationCard:
        dated = (divmod(int(each), len(OUTCOMES)) for each in packed.floats(self.recent))
        recent = Counter(column for day, column in dated if day >= _first_day(view))
        figures = self.figures(view)
        return {
            **self.window(view, view.days),
            "recent": " ".join(f"{name[0]}{recent[column]}" for name, column in _COLUMN.items()),
            "last_30d": figures["windows"]["30d"]["total"],
            "last_7d": figures["windows"]["7d"]["total"],
            **figures,
        }

    def _newest(self, ctx: AgentContext) -> int:
        """The time of the newest dispatch. State from before `crashes` knows only its day."""
        crashes = ctx.subject.crashes
        return max(crashes.newest if crashes else 0, self.by_day.newest * DAY_MS)

    def _newer(self, days: list[int], day: int) -> int:
        """How many of the entries with these days come after a dispatch of history on `day`."""
        return sum(each > day or each == self.by_day.newest for each in days)


def _first_day(view: View) -> int:
    return 0 if view.days is None else view.today - view.days + 1


def _by_window(
    name: str, text: str, key: Literal["ratio", "error_ratio", "total"]
) -> Gauge[CalibrationFigures]:
    return Gauge(name, text, lambda f, _: {n: w[key] for n, w in f["windows"].items()}, "window")


def _blocks(card: CalibrationCard, view: View) -> Iterator[Case]:
    blocks, days = card["recent_blocks"], view.settings.repeat_blocker_days
    reason = f"{counted(blocks, 'block')} in {counted(days, 'day')}"
    if window := card["windows"].get(f"{days}d"):
        reason += f", out of {counted(window['total'], 'dispatch', 'dispatches')}"
    yield Case(blocks, reason)


def _errors(card: CalibrationCard, days: int) -> Iterator[Case]:
    window = card["windows"][f"{days}d"]
    count, ratio = f"{window['errored']:,} of {window['total']:,}", window["error_ratio"] or 0
    yield Case(ratio, f"{count} dispatches errored in {days} days ({percent(ratio)})")


def _shown(card: CalibrationCard) -> Shown | None:
    total, clean, errored = card["total"], card["clean"], card["errored"]
    if not total:
        return None
    if errored >= HIGH_ERROR_RATIO * total:  # The ratio leaves crashes out, so it would mislead.
        note = f"{errored:,} of {total:,}; {clean:,} clean"
        return Shown(f"{percent(card['error_ratio'])} errored", note)
    note = f"{clean:,} of {total - errored:,} clean" + f", {errored:,} errored" * bool(errored)
    return Shown(percent(card["ratio"]), note)


_RATIO = _by_window("calibration_ratio", "Clean dispatches over those that did not error.", "ratio")
_ERRORS = _by_window("error_ratio", "Errored dispatches over all.", "error_ratio")
_DISPATCHES = _by_window("dispatches", "Dispatches.", "total")
_BLOCKER = Gauge[CalibrationFigures](
    "repeat_blocker",
    "1 with repeat_blocker_blocks blocked dispatches or more in repeat_blocker_days.",
    lambda f, settings: f["recent_blocks"] >= settings.repeat_blocker_blocks,
)
REPEAT_BLOCKER = Concern[CalibrationFigures, CalibrationCard](
    name="calibration.repeat_blocker",
    title="Repeat blocker",
    when=[_BLOCKER.is_on()],
    cases=_blocks,
    next_step="Check that it has the permissions and tools for what it is sent to do.",
    alert=Alert(
        "FleetpulseAgentRepeatBlocker",
        "An agent keeps being blocked.",
        "{who} has been blocked repeatedly in {s.repeat_blocker_days} days.",
    ),
    brief=lambda card, view: (
        f"was blocked {counted(card['recent_blocks'], 'time')} "
        f"in {counted(view.settings.repeat_blocker_days, 'day')}"
    ),
)
ERRORING = Concern[CalibrationFigures, CalibrationCard](
    name="calibration.erroring",
    title="High error ratio",
    when=[_ERRORS.at_least(HIGH_ERROR_RATIO, "7d"), _DISPATCHES.at_least(MIN_DISPATCHES, "7d")],
    cases=lambda card, _: _errors(card, 7),
    next_step="Look for crashes, timeouts and API limits. "
    "Errors do not show in W or the clean ratio.",
    alert=Alert(
        "FleetpulseAgentErrorRatioHigh",
        "An agent's dispatches often crash.",
        "{percent} of the dispatches of {who} errored in 7 days.",
        inhibited_by=FAILING_ALERT,
    ),
    badge="erroring",
)
# A week with too few dispatches is judged by its month. That is old news, so it pages nobody.
_ERRORING_RARELY = replace(
    ERRORING,
    when=[
        _ERRORS.at_least(HIGH_ERROR_RATIO, "30d"),
        _DISPATCHES.at_least(MIN_DISPATCHES, "30d"),
        _DISPATCHES.below(MIN_DISPATCHES, "7d"),
    ],
    cases=lambda card, _: _errors(card, 30),
    alert=None,
)
MODEL = Model[Calibration, CalibrationFigures, CalibrationCard](
    key="calibration",
    card=Calibration.card,
    figures=Calibration.figures,
    gauges=[_RATIO, _ERRORS, _DISPATCHES, _BLOCKER],
    concerns=[REPEAT_BLOCKER, ERRORING, _ERRORING_RARELY],
    field=Field("Calibration", _shown),
    rule_group="dispatches",
)
