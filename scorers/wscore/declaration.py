"""The gauges and concerns of W and of the early warning."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from fleetpulse.schemas.times import format_duration
from fleetpulse.scorers.core.words import counted, w_text
from fleetpulse.scorers.declaration import Alert, Case, Concern, Field, Gauge, Model, Shown
from fleetpulse.scorers.model import View
from fleetpulse.scorers.warning.decline import Fall
from fleetpulse.scorers.wscore import (
    TenantWCard,
    WCard,
    WFigures,
    WScore,
    counting_channels,
    judged_score,
)
from fleetpulse.scorers.wscore.episode import EpisodeCard

if TYPE_CHECKING:
    from fleetpulse.scorers.tenant import Tenant

LOW_ALERT_SECONDS = 5 * 60
"""The worker keeps this time, since a restart of Prometheus would reset a `for`."""
WEAK_CHANNEL = 0.3

_C = TypeVar("_C", bound=EpisodeCard)

_SCORE = Gauge[WFigures](
    "w_score", "W, from 0 to 1. Absent while provisional.", lambda w, _: judged_score(w)
)
_TENANT_SCORE = Gauge[TenantWCard](
    "w_score", "The mean W of the tenant's agents.", lambda w, _: w["score"]
)
_LOW = Gauge[EpisodeCard]("w_low", "1 during an episode of low W.", lambda w, _: w["band"] != "ok")
_BELOW = Gauge[EpisodeCard](
    "w_below_seconds", "Time that W has been low in this episode.", lambda w, _: w["seconds_below"]
)
_CHANNEL = Gauge[WFigures](
    "w_channel_score",
    "A channel of W that holds enough actions to count.",
    lambda w, _: counting_channels(w),
    "channel",
)
_DECLINING = Gauge[WFigures](
    "w_declining", "1 during an early warning.", lambda w, _: w["declining"]
)
_WEAK = _CHANNEL.below(WEAK_CHANNEL)

_GOVERNANCE_ALERT = Alert(
    "FleetpulseWScoreGovernance",
    "A W-score has been low for too long.",
    "{who} has had a low W-score for {duration}, and needs a decision.",
    severity="critical",
    record="w_governance",
)
_LOW_ALERT = Alert(
    "FleetpulseAgentWScoreLow",
    "An agent's W-score is low.",
    "{who} has a W-score of {value}, and has not recovered.",
    once=[_BELOW.at_least(LOW_ALERT_SECONDS)],
    inhibited_by=_GOVERNANCE_ALERT,
    value=_SCORE,
    record="agent_w_low",
)
_TENANT_LOW_ALERT = replace(
    _LOW_ALERT,
    name="FleetpulseTenantWScoreLow",
    summary="A whole fleet's W-score is low.",
    description="The agents of {tenant} have a mean W-score of {value}, and have not recovered.",
    value=_TENANT_SCORE,
    record="tenant_w_low",
)


def falls(channels: Iterable[Fall]) -> str:
    """`memory is at 0.84, against its usual 0.95`."""
    sentence = "{channel} is at {recent:.2f}, against its usual {usual:.2f}"
    return "; ".join(map(sentence.format_map, channels))


def _sampled(w: WCard) -> str:
    return f"W {w_text(w['score'])} over {counted(w['actions'], 'action')}"


def _spell(w: EpisodeCard, view: View) -> str:
    seconds = w["seconds_below"]
    spell = f"for {format_duration(seconds)}" if seconds else "since just now"
    return f"under {view.settings.w_low:g} {spell}"


def _agent_low(w: WCard, view: View) -> Iterator[Case]:
    reason = f"{_sampled(w)}, {_spell(w, view)}"
    if len(channels := counting_channels(w)) > 1:
        weakest = min(channels, key=channels.__getitem__)
        reason += f"; {weakest} is weakest, at {w_text(channels[weakest])}"
    yield Case(-w["score"], reason)


def _tenant_low(w: TenantWCard, view: View) -> Iterator[Case]:
    if w["agents"] > 1:  # Otherwise it is that agent's W, which has a case of its own.
        sample = counted(w["agents"], "agent")
        yield Case(-w["score"], f"W {w_text(w['score'])} over {sample}, {_spell(w, view)}")


def _weak_channels(w: WCard, view: View) -> Iterator[Case]:
    weak = _WEAK.crossed(w, view.settings)
    for name, value in counting_channels(w).items():
        if name in weak:
            sample = f"{w_text(value)} over {counted(w['channel_actions'][name], 'action')}"
            yield Case(-value, f"{name} is {sample}, while W is {w_text(w['score'])}")


def _episode(
    cases: Callable[[_C, View], Iterable[Case]], low_alert: Alert
) -> tuple[Concern[EpisodeCard, _C], Concern[EpisodeCard, _C]]:
    low = Concern[EpisodeCard, _C](
        name="w.low",
        title="Low W",
        urgency="bad",
        when=[_LOW.is_on()],
        cases=cases,
        next_step="Look for a change of prompt, model or tools, and undo it.",
        alert=low_alert,
        badge="low W",
        brief=lambda w, _: f"has had a low W for {format_duration(w['seconds_below'])}",
        explained=True,
    )
    governance = replace(
        low,
        name="w.governance",
        title="Governance: low for too long",
        when=[_BELOW.at_least("w_governance_seconds")],
        next_step="Name an owner, to rewrite, restrict or retire it.",
        alert=_GOVERNANCE_ALERT,
        badge="governance",
    )
    return governance, low


GOVERNANCE, LOW = _episode(_agent_low, _LOW_ALERT)
DECLINING = Concern[WFigures, WCard](
    name="w.declining",
    title="Declining",
    when=[_DECLINING.is_on()],
    cases=lambda w, _: [Case(-w["score"], f"{falls(w['declining_channels'])}; {_sampled(w)}")],
    next_step="Find what changed lately, before W gets low.",
    alert=Alert(
        "FleetpulseAgentWScoreDeclining",
        "An agent's work is getting worse.",
        "The recent work of {who} is clearly worse than its own past.",
        inhibited_by=_LOW_ALERT,
        record="agent_w_declining",
    ),
    badge="declining",
    brief=lambda w, _: "is getting worse",
    explained=True,
)
WEAK = Concern[WFigures, WCard](
    name="w.weak_channel",
    title="Weak channel",
    when=[_WEAK],
    cases=_weak_channels,
    next_step="Other channels can hide this one. Look at the actions that cost it most.",
    alert=Alert(
        "FleetpulseAgentChannelLow",
        "One channel of an agent's W-score is low.",
        "The {label} channel of {who} is at {value}.",
        for_minutes=5,
        inhibited_by=_LOW_ALERT,
    ),
    explained=True,
)
MODEL = Model[WScore, WFigures, WCard](
    key="w",
    card=WScore.card,
    figures=WScore.figures,
    gauges=[_SCORE, _LOW, _BELOW, _CHANNEL, _DECLINING],
    concerns=[GOVERNANCE, LOW, DECLINING, WEAK],
    field=Field(
        "W",
        lambda w: Shown(
            w_text(w["score"]), "provisional, " * w["provisional"] + counted(w["actions"], "action")
        ),
    ),
    rule_group="w-score",
)
TENANT_MODEL: Model["Tenant", TenantWCard, TenantWCard] = Model(
    key="w",
    card=lambda tenant, view: tenant.w_card(view),
    figures=lambda tenant, view: tenant.w_card(view),
    gauges=[_TENANT_SCORE, _LOW, _BELOW],
    concerns=_episode(_tenant_low, _TENANT_LOW_ALERT),
    rule_group="w-score",
)
