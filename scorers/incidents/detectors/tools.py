"""Does a tool fail far more than it used to?"""

from msgspec import Struct

from fleetpulse.schemas.settings.detectors import DetectorSettings
from fleetpulse.scorers.incidents.detectors import Ending


class ToolDetector(Struct, array_like=True, gc=False):
    alarmed: bool = False
    usual: float | None = None
    recent: float | None = None
    stretch: int = 0
    ending: Ending = "recovered"
    calm: int = 0

    def update(self, failed: bool, source: int, settings: DetectorSettings) -> bool:
        x, bad = float(failed), failed
        self.recent = x if self.recent is None else 0.8 * self.recent + 0.2 * x
        if bad:
            self.stretch, self.calm = self.stretch + 1, 0
        else:
            self.stretch, self.calm = 0, self.calm + 1
            self.usual = x if self.usual is None else 0.98 * self.usual + 0.02 * x
        flipped = self.calm >= 12 if self.alarmed else self.stretch >= 8
        self.alarmed ^= flipped
        return flipped
