"""The gauges and concerns of SWARM, which an agent and a tenant have alike.

The regime names only the gravest trouble, so each concern looks at its own figure. A figure can
hover at its threshold and none is urgent, so each alert waits a quarter of an hour.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from fleetpulse.scorers.core.words import counted
from fleetpulse.scorers.declaration import Alert, Case, Concern, Gauge, Model
from fleetpulse.scorers.model import View
from fleetpulse.scorers.swarm import Swarm
from fleetpulse.scorers.swarm.regime import SwarmCard
from fleetpulse.scorers.swarm.sums import Measure, SwarmFigures

if TYPE_CHECKING:
    from fleetpulse.scorers.tenant import Tenant

MIN_DECISIONS = 8
_FOR_MINUTES = 15

_Key = Literal[Measure, "interactions", "decisions_with_expected"]


def _gauge(key: _Key, text: str, name: str = "") -> Gauge[SwarmFigures]:
    return Gauge(f"swarm_{name or key}", f"{text}, in swarm_days.", lambda f, _: f[key])


_TOXICITY = _gauge("toxicity", "The expected harm of accepted interactions")
_GAP = _gauge("quality_gap", "Mean p of accepted interactions less that of rejected ones")
_LOSS = _gauge("conditional_loss", "Mean payoff of accepted interactions less that of all")
_INCOHERENCE = _gauge("incoherence", "Disagreement between replays of a decision, over their error")
_INTERACTIONS = _gauge("interactions", "Interactions")
_DECISIONS = _gauge(
    "decisions_with_expected", "Replayed decisions with an expected answer", "decisions"
)
_ENOUGH = _INTERACTIONS.at_least("swarm_min_interactions")


def _adverse(card: SwarmCard, view: View) -> Iterator[Case]:
    gap, accepted = card["quality_gap"] or 0, card["accepted"]
    sample = f"{accepted:,} accepted and {card['interactions'] - accepted:,} rejected"
    yield Case(-gap, f"quality gap {gap:.2g} between {sample}")


def _chaotic(card: SwarmCard, view: View) -> Iterator[Case]:
    value = card["incoherence"] or 0
    yield Case(value, f"incoherence {value:.2g} over {card['decisions_with_expected']:,} decisions")


def _toxic(card: SwarmCard, view: View) -> Iterator[Case]:
    value = card["toxicity"] or 0
    sample = counted(card["accepted"], "accepted interaction")
    yield Case(value, f"toxicity {value:.2g} over {sample}")


def _alert(name: str, summary: str, figure: str) -> Alert:
    description = f"{{who}} has {figure} of {{value}} over {{s.swarm_days}} days."
    return Alert(name, summary, description, for_minutes=_FOR_MINUTES)


MODEL = Model[Swarm, SwarmFigures, SwarmCard](
    key="swarm",
    card=Swarm.card,
    figures=Swarm.figures,
    gauges=[_TOXICITY, _GAP, _LOSS, _INCOHERENCE, _INTERACTIONS, _DECISIONS],
    concerns=[
        Concern(
            name="swarm.adverse",
            title="Adverse selection: worse work is accepted than is rejected",
            when=[_GAP.below("swarm_adverse"), _ENOUGH],
            cases=_adverse,
            next_step="Make poor work costly, with a transaction tax or staking.",
            alert=_alert(
                "FleetpulseAdverseSelection",
                "Worse interactions are accepted than rejected.",
                "a quality gap",
            ),
        ),
        Concern(
            name="swarm.chaotic",
            title="Chaotic: replayed decisions disagree",
            when=[
                _INCOHERENCE.above("swarm_chaotic"),
                _DECISIONS.at_least(MIN_DECISIONS),
            ],
            cases=_chaotic,
            next_step="Decide by self-ensemble, and add friction where the runs differ.",
            alert=_alert(
                "FleetpulseIncoherenceHigh",
                "The same decision gets different answers.",
                "an incoherence",
            ),
        ),
        Concern(
            name="swarm.toxic",
            title="Toxic: harmful work is accepted",
            when=[_TOXICITY.above("swarm_toxic"), _ENOUGH],
            cases=_toxic,
            next_step="Add a circuit breaker, and audit what is accepted.",
            alert=_alert(
                "FleetpulseToxicityHigh",
                "Too many accepted interactions are harmful.",
                "a toxicity",
            ),
        ),
    ],
    rule_group="behaviour",
)
TENANT_MODEL: Model["Tenant", SwarmFigures, SwarmCard] = Model(
    key=MODEL.key,
    card=lambda tenant, view: tenant.swarm_card(view),
    figures=lambda tenant, view: tenant.swarm_card(view),
    gauges=MODEL.gauges,
    concerns=MODEL.concerns,
    rule_group=MODEL.rule_group,
)
