"""How large an agent's runs usually are: the latest sizes, and a density fitted to them.

A size is the logarithm of a run's tokens, in steps of about 20%, so that it fits in a byte. The
density blends a bell curve, which is sharpest for one kind of task, with a kernel estimate
(Parzen, 1962), which follows several kinds or a heavy tail. Whichever predicts better gains weight.
"""

from math import exp, log, pi, sqrt
from operator import mul

from msgspec import Struct

TRIPLE = 6
"""The steps from one size to three times as much."""
STEP = log(3) / TRIPLE

_LARGEST = 250.0
_MEMORY = 200
_REFIT = 8
_STRAY = 4
"""The few outermost sizes count as no more than so many steps beyond the rest."""
_DOUBT = 50.0
"""Added to the squared deviations: a few runs that happen to agree do not prove a narrow spread."""

# As a table for bytes.translate, a slice of this weighs every stored size in one call.
_KERNEL = bytes(round(255 / (1 + (steps - 255) ** 2 / 6.0) ** 3) for steps in range(511))
_KERNEL_AREA = sum(_KERNEL)
_BELL_AREA = sqrt(2 * pi)


def size_of(tokens: int) -> float:
    return min(log(max(tokens, 1)) / STEP, _LARGEST)


def tokens_of(size: float) -> float:
    return exp(size * STEP)


class Sizes(Struct, array_like=True, gc=False):
    runs: bytes = b""
    center: float = 0.0
    spread: float = 1.0
    top: int = 0
    """The largest size, strays aside."""
    lumpy: float = 0.25
    """The kernel estimate's weight in the blend."""
    unfitted: int = 0
    """The runs that have come since the last fit."""

    @property
    def strays(self) -> int:
        """How many sizes lie above `top`."""
        return len(self.runs.translate(None, bytes(range(self.top + 1))))

    def density(self, size: float) -> float:
        return self._bell(size) + self._kernel(size)

    def judge_blend(self, size: float) -> None:
        """One step of online EM, on a size that has not been added yet."""
        kernel = self._kernel(size)
        share = kernel / (kernel + self._bell(size))
        lumpy = self.lumpy + (share - self.lumpy) / min(len(self.runs) + 5, 20)
        self.lumpy = min(max(lumpy, 0.05), 0.95)

    def extend(self, runs: bytes, remainder: float) -> None:
        """Add these sizes. Rounding took `remainder` from their sum."""
        self.runs = (self.runs + runs)[-_MEMORY:]
        self.unfitted += len(runs)
        if self.unfitted >= _REFIT or len(self.runs) < 5 * _REFIT:
            self._fit(remainder)

    def _fit(self, remainder: float) -> None:
        runs, count = sorted(self.runs), len(self.runs)
        if count >= 3:
            strays = 1 + count // 64
            low, high = runs[strays] - _STRAY, runs[-strays - 1] + _STRAY
            for index in range(strays):
                runs[index], runs[~index] = max(runs[index], low), min(runs[~index], high)
        total = sum(runs)
        squares = sum(map(mul, runs, runs)) - total * total / count
        self.center = (total + remainder) / count
        self.spread = sqrt((squares + _DOUBT) / max(count - 1, 1) * (1 + 1 / count) + 0.3)
        self.top, self.unfitted = runs[-1], 0

    def _bell(self, size: float) -> float:
        """Student's t, whose tails allow for a short past. It never underflows to zero."""
        freedom, z = min(len(self.runs), 100), (size - self.center) / self.spread
        height = exp(-0.5 * (freedom + 1) * log(1.0 + z * z / freedom))
        return (1.0 - self.lumpy) * height / (_BELL_AREA * self.spread)

    def _kernel(self, size: float) -> float:
        if size < 0.0:
            return 0.0
        start = 255 - round(size)
        weights = self.runs.translate(_KERNEL[start : start + 256])
        return self.lumpy * sum(weights) / (_KERNEL_AREA * len(self.runs))
