"""What is usual for one channel of one agent, and how its latest actions depart from that.

Departures are found by betting. If a channel's level is p, then 1 + (p − x)·d / (p(1 − p)) is the
likelihood ratio of a drop by d when x is 0 or 1. It is linear in x, so it averages 1 for *any*
values with the mean p: a steady channel wins nothing in the long run, whatever its values are.

This runs for every scored action. Constants are floats because CPython adds like to like faster.
"""

from msgspec import Struct, field

DROP = 0.2
"""The drop that a dip is tested for."""

_TOLERANCE = 1.03
"""So many more faults are no decline. Without it, values that never vary would break even on
every bet, and the stakes alone would add up to a warning."""
_FULL_DROPS = 0.66
"""Under this level drops shrink in proportion, so that none takes over half of what is left."""
_RISEN = 10_000.0
"""The odds at which a rise becomes the usual level. High, because luck must not raise the bar."""
_RECENT_ACTIONS = 40.0
"""How far back the level of a channel at fault looks, so that it keeps up with a slide."""


class Stretch(Struct, array_like=True, gc=False):
    """The actions since a CUSUM was last at rest: its estimate of where a change began."""

    total: float = 0.0
    weight: float = 0.0
    odds: float = 1.0

    def extend(self, x: float, odds: float) -> None:
        self.total += x
        self.weight += 1.0
        self.odds = odds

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

    @property
    def usual(self) -> float:
        return self.total / self.weight if self.weight else 0.5

    @property
    def recent(self) -> float:
        return self.dip.total / self.dip.weight if self.dip.weight else self.usual

    def expected(self, ceiling: float) -> float:
        """The level that the next action is held to, while the channel is not at fault.

        The dip counts here: if nothing has changed, it is as good a sample as the past. So a short
        past gives way to it and a long one does not, and a lucky start raises no warning.
        """
        return _bar(self.total + self.dip.total, self.weight + self.dip.weight, ceiling)

    def former(self, ceiling: float) -> float:
        """The level that a channel at fault has to get back to."""
        return _bar(self.total, self.weight, ceiling)

    def learn(self, x: float, short: float, memory: int) -> None:
        """Take in the value, and the shortfall, of a channel that is not at fault."""
        dip, rise = self.dip, self.rise
        total, weight = self.total + dip.total, self.weight + dip.weight

        # The likelihood ratio of half as many faults as before.
        odds = rise.odds * (0.5 + 0.5 * x * (weight + 2.0) / (total + 1.0))
        if odds > 1.0:
            rise.extend(x, odds)
            if odds >= _RISEN:
                self.adopt(rise)
                return
        elif rise.weight:
            rise.clear()

        odds = dip.odds * (1.0 + DROP * short)
        if odds > 1.0:
            dip.extend(x, odds)
            return
        if dip.weight:
            dip.clear()
        total, weight = total + x, weight + 1.0
        if weight > memory:
            total, weight = total * memory / weight, float(memory)
        self.total, self.weight = total, weight

    def follow(self, x: float) -> None:
        """Take in the value of a channel at fault. Its past stands still."""
        dip = self.dip
        if dip.weight > _RECENT_ACTIONS:
            dip.total *= _RECENT_ACTIONS / dip.weight
            dip.weight = _RECENT_ACTIONS
        dip.extend(x, dip.odds)

    def adopt(self, stretch: Stretch) -> None:
        """Let `stretch` be all of the past."""
        self.total, self.weight = stretch.total, stretch.weight
        self.resume()

    def resume(self) -> None:
        """Carry on from the past as it stands."""
        self.dip.clear()
        self.rise.clear()


def shortfall(x: float, level: float) -> float:
    """How x bears on a drop from `level`: a drop by d has the likelihood ratio 1 + d·shortfall."""
    return (level - x) / ((1.0 - level) * (level if level > _FULL_DROPS else _FULL_DROPS))


def _bar(total: float, weight: float, ceiling: float) -> float:
    """Laplace's rule, less the tolerance. The ceiling lets even a perfect agent slip."""
    level = 1.0 - _TOLERANCE * (weight - total + 1.0) / (weight + 2.0)
    return level if level < ceiling else ceiling
