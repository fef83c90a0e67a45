"""What is usual for one channel of one agent, and how its latest actions depart from that.

Departures are found by betting. If a channel's level is p, then 1 + (p − x)·d / (p(1 − p)) is the
likelihood ratio of a drop by d when x is 0 or 1. It is linear in x, so it averages 1 for *any*
values with the mean p: a steady channel wins nothing in the long run, whatever its values are.

This runs for every scored action. Constants are floats because CPython adds like to like faster.
"""

from msgspec import Struct, field

from fleetpulse.scorers.warning.bursts import Bursts

DROP = 0.2
"""The drop that a dip is tested for."""

_TOLERANCE = 1.03
"""So many more faults are no decline. Without it, values that never vary would break even on
every bet, and the stakes alone would add up to a warning."""
_FULL_DROPS = 0.66
"""Under this level drops shrink in proportion, so that none takes over half of what is left."""
_RISEN = 10_000.0
"""The odds at which a rise becomes the usual level. High, because luck must not raise the bar."""
_FADE_EVERY = 16.0
"""A full memory is trimmed once in so many actions, which is cheaper than at each."""
_RECENT_ACTIONS = 40.0
"""How far back the level of a channel at fault looks, so that it keeps up with a slide."""


class Stretch(Struct, array_like=True, gc=False):
    """The actions since a CUSUM was last at rest: its estimate of where a change began."""

    total: float = 0.0
    weight: float = 0.0
    odds: float = 1.0

    def clear(self) -> None:
        self.total = self.weight = 0.0
        self.odds = 1.0


class Baseline(Struct, array_like=True, gc=False):
    """A channel's past, as a sum of values and their count, and the two ways of leaving it."""

    total: float = 0.0
    weight: float = 0.0
    dip: Stretch = field(default_factory=Stretch)
    """Kept apart until it proves harmless, so that a decline is never taken for what is usual."""
    rise: Stretch = field(default_factory=Stretch)
    bursts: Bursts = field(default_factory=Bursts)

    @property
    def usual(self) -> float:
        return self.total / self.weight if self.weight else 0.5

    @property
    def recent(self) -> float:
        return self.dip.total / self.dip.weight if self.dip.weight else self.usual

    def former(self, ceiling: float) -> float:
        """The level that a channel at fault has to get back to."""
        rate = (self.weight - self.total + 1.0) / (self.weight + 2.0)
        return min(1.0 - _TOLERANCE * rate, ceiling)

    def learn(self, x: float, ceiling: float, memory: int) -> float:
        """Take in the value of a channel that is not at fault, and return its shortfall.

        The dip counts towards the level that x is held to: if nothing has changed, it is as good a
        sample as the past. So a short past gives way to it and a long one does not, and a lucky
        start raises no warning.
        """
        dip, rise, bursts = self.dip, self.rise, self.bursts
        total, weight = self.total + dip.total, self.weight + dip.weight

        # Laplace's rule, less the tolerance. The ceiling lets even a perfect agent slip.
        rate = (weight - total + 1.0) / (weight + 2.0)
        level = 1.0 - _TOLERANCE * rate
        if level > ceiling:
            level = ceiling
        if bursts.heat or x < 1.0:
            allowed = bursts.step(1.0 - x, rate)
            if allowed < level:
                level = allowed
        # `shortfall`, written out: the call would cost more than the sum.
        short = (level - x) / ((1.0 - level) * (level if level > _FULL_DROPS else _FULL_DROPS))

        # The likelihood ratio of half as many faults as before.
        odds = rise.odds * (0.5 + 0.5 * x / (1.0 - rate))
        if odds > 1.0:
            rise.total += x
            rise.weight += 1.0
            rise.odds = odds
            if odds >= _RISEN:
                self.adopt(rise)
                return short
        elif rise.weight:
            rise.clear()

        odds = dip.odds * (1.0 + DROP * short)
        if odds > 1.0:
            # Only as a dip begins, or a decline would teach its own excuse.
            if not dip.weight:
                bursts.fit(rate)
            dip.total += x
            dip.weight += 1.0
            dip.odds = odds
            return short
        if dip.weight:
            dip.clear()
        total, weight = total + x, weight + 1.0
        if weight - _FADE_EVERY >= memory:
            kept = memory / weight
            total, weight = total * kept, float(memory)
            bursts.fade(kept)
        self.total, self.weight = total, weight
        return short

    def follow(self, x: float) -> None:
        """Take in the value of a channel at fault. Its past stands still."""
        dip = self.dip
        if dip.weight > _RECENT_ACTIONS:
            dip.total *= _RECENT_ACTIONS / dip.weight
            dip.weight = _RECENT_ACTIONS
        dip.total += x
        dip.weight += 1.0

    def adopt(self, stretch: Stretch) -> None:
        """Let `stretch` be all of the past."""
        self.total, self.weight = stretch.total, stretch.weight
        self.resume()

    def settle(self) -> None:
        """The dip is the new normal. What looked like a burst was its start, so that goes too."""
        self.adopt(self.dip)
        self.bursts = Bursts()

    def resume(self) -> None:
        """Carry on from the past as it stands."""
        self.dip.clear()
        self.rise.clear()
        self.bursts.cool()


def shortfall(x: float, level: float) -> float:
    """How x bears on a drop from `level`: a drop by d has the likelihood ratio 1 + d·shortfall."""
    return (level - x) / ((1.0 - level) * (level if level > _FULL_DROPS else _FULL_DROPS))
