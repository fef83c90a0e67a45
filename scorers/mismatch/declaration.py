"""The gauge and the concerns of development or drift."""

from collections.abc import Iterator

from fleetpulse.scorers.core.words import counted
from fleetpulse.scorers.declaration import Alert, Case, Concern, Gauge, Model, one_of
from fleetpulse.scorers.mismatch import Mismatch, MismatchCard, MismatchFigures
from fleetpulse.scorers.model import View

_TRAJECTORY = Gauge[MismatchFigures](
    "mismatch_trajectory",
    "1 for the way that the agent's prediction errors are going.",
    lambda f, _: one_of(("developing", "stable", "drifting"), f["trajectory"]),
    "state",
)


def _drifting(card: MismatchCard, view: View) -> Iterator[Case]:
    if test := card["test"]:
        change = f"from {test['older_mean']:.3g} to {test['newer_mean']:.3g}"
        sample = counted(card["predictions"], "prediction")
        yield Case(test["z"], f"mean mismatch went {change} over the last {sample}")


def _stagnating(card: MismatchCard, view: View) -> Iterator[Case]:
    if card["stagnating"] and (looks := card["retrospectives"]):
        sign = f"{counted(looks['count'], 'retrospective')} found no error"
        if found := looks["errors_found"]:
            sign = f"it repeated {looks['errors_repeated']:,} of {counted(found, 'error')}"
        yield Case(looks["errors_repeated"], f"its predictions are no better, and {sign}")


MODEL = Model[Mismatch, MismatchFigures, MismatchCard](
    key="mismatch",
    card=Mismatch.card,
    figures=Mismatch.figures,
    slow=True,
    gauges=[_TRAJECTORY],
    concerns=[
        Concern(
            name="mismatch.drifting",
            title="Drifting",
            when=[_TRAJECTORY.is_on("drifting")],
            cases=_drifting,
            next_step="Refresh its context and memory: "
            "its picture of the world is going out of date.",
            alert=Alert(
                "FleetpulseAgentDrifting",
                "An agent's predictions are getting worse.",
                "The newer predictions of {who} miss by more than its older ones.",
                for_minutes=15,
            ),
        ),
        Concern(
            name="mismatch.stagnating",
            title="Stagnating",
            cases=_stagnating,
            next_step="Have each retrospective name an error "
            "and end in a change that is checked later.",
        ),
    ],
    rule_group="behaviour",
)
