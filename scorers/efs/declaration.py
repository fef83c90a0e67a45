"""The gauges of ecosystem fitness, and its one concern: a closed Quality gate."""

from typing import TYPE_CHECKING

from fleetpulse.scorers.core.words import listed
from fleetpulse.scorers.declaration import Alert, Case, Concern, Gauge, Model
from fleetpulse.scorers.efs import GATE_REASONS, FitnessCard
from fleetpulse.scorers.model import View

if TYPE_CHECKING:
    from fleetpulse.scorers.tenant import Tenant

_GATE = Gauge[FitnessCard](
    "efs_gate",
    "1 while this reason keeps the Quality gate closed.",
    lambda efs, _: {reason: reason in efs["gate"] for reason in GATE_REASONS},
    "reason",
)


def gate_reasons(efs: FitnessCard) -> str:
    evidence = {
        "uqs_declining": ", ".join(f"{score:g}" for score in efs["uqs"]["cycles"]),
        "open_p0": ", ".join(efs["open_p0"]),
    }
    return listed(f"{GATE_REASONS[reason]} ({evidence[reason]})" for reason in efs["gate"])


def _card(tenant: "Tenant", view: View) -> FitnessCard | None:
    return tenant.state.fitness.card(tenant.ecosystem(view.today))


MODEL: Model["Tenant", FitnessCard, FitnessCard] = Model(
    key="efs",
    card=_card,
    figures=_card,
    slow=True,
    alarm=lambda tenant, view: tuple(tenant.state.evidence.gate(view.settings)),
    gauges=[
        Gauge("efs_score", "Ecosystem fitness, from 0 to 100.", lambda efs, _: efs["score"]),
        Gauge(
            "efs_dimension_score",
            "A dimension of ecosystem fitness, from 0 to 100.",
            lambda efs, _: efs["dimensions"],
            "dimension",
        ),
        _GATE,
    ],
    concerns=[
        Concern(
            name="efs.gate",
            title="Quality gate closed",
            urgency="bad",
            when=[_GATE.is_on()],
            cases=lambda efs, _: [Case(len(efs["gate"]), gate_reasons(efs))],
            next_step="Deal with this before trusting the EFS: no other dimension makes up for it.",
            alert=Alert(
                "FleetpulseQualityGateClosed",
                "A fleet's Quality gate is closed.",
                "The Quality gate of {tenant} is closed by {label}.",
            ),
        )
    ],
    rule_group="ecosystem",
)
