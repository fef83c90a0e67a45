"""The thresholds of SWARM, development or drift, and gain."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from fleetpulse.schemas.settings.limits import Count, Positive, Share, Weight, WindowDays

_Window = Annotated[int, Meta(ge=2, le=10_000)]


@dataclass(frozen=True, kw_only=True)
class BehaviourSettings:
    # SWARM
    swarm_days: WindowDays = 7
    swarm_min_interactions: Count = 20
    swarm_beneficial: Share = 0.5
    swarm_adverse: Annotated[float, Meta(ge=-1, le=1)] = 0.0
    swarm_chaotic: Share = 0.3
    swarm_toxic: Share = 0.3
    swarm_check_every: Count = 5
    max_decisions: Annotated[int, Meta(ge=1, le=8000)] = 1000  # the sums are exact up to 2**13
    max_answers: Count = 50

    # Development or drift
    mismatch_window: _Window = 200
    mismatch_min_predictions: _Window = 30
    mismatch_confirmed: Share = 0.5
    trajectory_z: Positive = 2.7
    trajectory_event_z: Positive = 4.25
    trajectory_calm_z: Positive = 1.25
    trajectory_calm_checks: Count = 10
    trajectory_check_every: Count = 20
    retrospective_days: WindowDays = 90
    stagnating_repeated: Share = 0.5
    stagnating_retrospectives: Count = 3

    # Gain
    gain_window: _Window = 50
    gain_min_updates: Count = 10
    gain_bias: Share = 0.15
    gain_calm_bias: Share = 0.075
    gain_calm_checks: Count = 20
    gain_check_every: Count = 5

    # How far past its threshold a figure of SWARM or gain must be to raise an event
    label_standard_errors: Weight = 4.25
