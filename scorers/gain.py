"""Gain: whether an agent moves its beliefs as far as the evidence warrants.

η is the part of the way to an observation that a belief went, and η* the part that a Kalman
filter would go. From the evaluation framework of v2-io/agentic-systems; the thresholds are ours.
"""

import math
from collections.abc import Iterator
from statistics import fmean
from typing import ClassVar, TypedDict

from msgspec import field

from fleetpulse.schemas.actions import BeliefUpdate
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.core.labels import UNKNOWN, ConfirmedLabel, News, clear, variance_of_mean
from fleetpulse.scorers.core.maths import settled
from fleetpulse.scorers.core.packed import floats, push, push_beneath
from fleetpulse.scorers.core.past import is_history
from fleetpulse.scorers.core.words import counted
from fleetpulse.scorers.declaration import Case, Concern, Gauge, Model
from fleetpulse.scorers.model import AgentModel, Context, View

_LOWEST_GAIN, _HIGHEST_GAIN = -1.0, 2.0
_SAYS = {
    "thrashing": "overreacts to new evidence; have it trust single observations less",
    "rigid": "is slow to learn from new evidence; have it trust its own model less",
    "calibrated": "now weighs new evidence about right",
}


class GainFigures(TypedDict):
    bias: float


class GainCard(GainFigures):
    updates: int
    label: str
    mean_gain: float
    mean_ideal_gain: float


class Gain(AgentModel):
    kinds: ClassVar = (BeliefUpdate,)

    biases: bytearray = field(default_factory=bytearray)
    """η − η* of the last updates."""
    ideals: bytearray = field(default_factory=bytearray)
    """Their η*."""
    seen: int = 0
    """Not counting history, which goes beneath these. Events are judged without it."""
    told: ConfirmedLabel = field(default_factory=ConfirmedLabel)
    newest: int = 0

    @property
    def open_event(self) -> str | None:
        return self.told.opened

    def apply(self, action: BeliefUpdate, ctx: Context) -> None:
        if action.observation == action.prior:
            return
        settings, doubt = ctx.settings, action.model_uncertainty
        gain = (action.posterior - action.prior) / (action.observation - action.prior)
        ideal = doubt / (doubt + action.observation_uncertainty)
        bias = min(max(gain, _LOWEST_GAIN), _HIGHEST_GAIN) - ideal
        if action.time >= self.newest:
            self.newest = action.time
        elif is_history(action.time, self.newest, settings):
            push_beneath(self.biases, bias, self.seen, settings.gain_window)
            push_beneath(self.ideals, ideal, self.seen, settings.gain_window)
            return
        push(self.biases, bias, settings.gain_window)
        push(self.ideals, ideal, settings.gain_window)
        self.seen += 1
        if self.seen % settings.gain_check_every == 0 or self.seen == settings.gain_min_updates:
            self._check(action.time, ctx)

    def figures(self, view: View) -> GainFigures | None:
        return {"bias": fmean(floats(self.biases))} if self.biases else None

    def card(self, view: View) -> GainCard | None:
        return self._card(view.settings) if self.biases else None

    def _card(self, settings: ScoringSettings) -> GainCard:
        biases = floats(self.biases)
        bias, ideal = fmean(biases), fmean(floats(self.ideals))
        return {
            "updates": len(biases),
            "bias": bias,
            "label": _label(bias, len(biases), settings),
            "mean_gain": ideal + bias,
            "mean_ideal_gain": ideal,
        }

    def _check(self, time: int, ctx: Context) -> None:
        settings, biases = ctx.settings, floats(self.biases)[-self.seen :]
        count, total = len(biases), math.fsum(biases)
        bias = total / count
        label = _label(bias, count, settings)
        sure = calm = False
        if label != self.told.label:
            excess = abs(bias) - settings.gain_bias
            if label == "calibrated":
                lingering = bias if self.told.label == "thrashing" else -bias
                excess = settings.gain_bias - lingering
                calm = settled(lingering) < settings.gain_calm_bias
            sure = clear(excess, variance_of_mean(count, total, math.hypot(*biases) ** 2), ctx)
        if self.told.changes_to(label, sure=sure, calm=calm, needed=settings.gain_calm_checks):
            summary = f"{ctx.name} {_SAYS[label]} (gain bias {bias:+.2f} over {count} updates)"
            news = News("gain.calibration", summary, bias, self._card(settings))
            self.told.announce(label, news, time, ctx)


def _label(bias: float, updates: int, settings: ScoringSettings) -> str:
    if updates < settings.gain_min_updates:
        return UNKNOWN
    if abs(settled(bias)) <= settings.gain_bias:
        return "calibrated"
    return "thrashing" if bias > 0 else "rigid"


def _concern(label: str, title: str, next_step: str) -> Concern[GainFigures, GainCard]:
    def cases(card: GainCard, view: View) -> Iterator[Case]:
        if card["label"] == label:
            sample = counted(card["updates"], "belief update")
            yield Case(abs(card["bias"]), f"bias {card['bias']:+.2f} over {sample}")

    return Concern(name=f"gain.{label}", title=title, cases=cases, next_step=next_step)


MODEL = Model[Gain, GainFigures, GainCard](
    key="gain",
    card=Gain.card,
    figures=Gain.figures,
    gauges=[
        Gauge(
            "gain_bias",
            "How much further than it should the agent moves its beliefs.",
            lambda f, _: f["bias"],
        )
    ],
    concerns=[
        _concern(
            "thrashing",
            "Thrashing: overreacts to new evidence",
            "Have it confirm a surprising observation before it changes course.",
        ),
        _concern(
            "rigid",
            "Rigid: underreacts to new evidence",
            "Look for instructions or memories that outweigh what it observes.",
        ),
    ],
)
