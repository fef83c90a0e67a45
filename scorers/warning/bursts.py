"""How much likelier one channel's faults are just after its other faults.

A fault is 1 − x. What it exceeds the channel's usual rate by is regressed on two things: the fault
of the action before, which catches runs, and the heat of the last ten or so, which catches bad
patches. An action is allowed the larger of the two predictions, so a burst like the channel's
earlier ones wins little. Where faults are independent, the slopes come out at or near 0.
"""

from math import sqrt

from msgspec import Struct

_COOLING = 0.9
_HOTTEST = 2.0
"""Heat stops here. A burst is a few faults, so a lasting drop is not excused ever more."""
_COLD = 0.05
"""Under this, heat counts as none, which spares most sound actions the arithmetic."""
_MOST_EXCUSED = 2.0 / 3.0
"""The share of its level that a burst may take, so that a broken channel always gains evidence."""

# Each regression starts from imagined actions, of these weights.
_RUN_PRIOR, _HEAT_PRIOR = 5.0, 100.0
_PRIOR_GAIN, _PRIOR_SLOPE = 2.0, 0.05
"""The imagined slope of heat: twice the rate of faults, up to 0.05. Rare faults take long to show
their bursts, and are where a burst wins most. A perfect channel gets no allowance."""


class Bursts(Struct, array_like=True, gc=False):
    last: float = 0.0
    """The fault of the action before."""
    heat: float = 0.0
    """The sum of recent faults, each fading by a tenth an action."""
    run_excess: float = 0.0
    run_weight: float = 0.0
    run_slope: float = 0.0
    heat_excess: float = 0.0
    heat_weight: float = 0.0
    heat_slope: float = 0.0

    def step(self, fault: float, rate: float) -> float:
        """Take in an action, and return the level expected of it if `rate` of all are faults."""
        last, heat = self.last, self.heat
        extra, excess = heat * self.heat_slope, fault - rate
        if last:
            if last * self.run_slope > extra:
                extra = last * self.run_slope
            self.run_excess += last * excess
            self.run_weight += last * last
        # Runs are left out of the heat's lesson, or they would excuse scattered faults too.
        if last < 1.0:
            counted = heat * (1.0 - last)
            self.heat_excess += counted * excess
            self.heat_weight += counted * heat
        if fault != last:  # a comparison is cheaper than a store
            self.last = fault

        heat = heat * _COOLING + fault
        self.heat = _HOTTEST if heat > _HOTTEST else heat if heat > _COLD or fault else 0.0

        level = 1.0 - rate
        most = level * _MOST_EXCUSED
        return level - (extra if extra < most else most)

    def fade(self, kept: float) -> None:
        """Forget at the pace of the baseline."""
        self.run_excess *= kept
        self.run_weight *= kept
        self.heat_excess *= kept
        self.heat_weight *= kept

    def cool(self) -> None:
        self.last = self.heat = 0.0

    def fit(self, rate: float) -> None:
        """Least squares, less a standard error, so that chance seldom blunts the test."""
        variance = rate * (1.0 - rate)
        weight = self.run_weight + _RUN_PRIOR
        error = sqrt(variance * weight)
        slope = (self.run_excess - error) / weight
        self.run_slope = slope if slope > 0.0 else 0.0

        prior = _PRIOR_GAIN * rate
        excess = self.heat_excess + _HEAT_PRIOR * (prior if prior < _PRIOR_SLOPE else _PRIOR_SLOPE)
        # Doing better just after a fault, as retries do, counts against heat: that is no burst.
        if self.run_excess < -error:
            excess += (self.run_excess + error) * _HOTTEST
        weight = self.heat_weight + _HEAT_PRIOR
        slope = (excess - sqrt(variance * weight)) / weight
        self.heat_slope = slope if slope > 0.0 else 0.0
