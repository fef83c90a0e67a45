"""A scorecard, opened for reading. It makes no difference whether files or a worker gave it."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

from fleetpulse.schemas.settings.overrides import PATTERNS
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import SECOND_MS, format_duration, parse_time
from fleetpulse.scorers.core.words import counted, minute
from fleetpulse.scorers.model import Card, View
from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.streams.reports.document import Line


@dataclass(frozen=True)
class Snapshot:
    at: str
    tenants: dict[str, TenantCard]
    settings: ScoringSettings
    """Those that the scores were made with, which may not be the reader's own."""
    days: int | None = None
    partial: bool = False
    from_files: bool = False
    stale: Card | None = None
    """Why the worker's figures are old, if they are."""

    @classmethod
    def of(cls, scorecard: Card) -> "Snapshot":
        known = {field.name for field in fields(ScoringSettings)}  # A newer worker may have more.
        changed = scorecard.get("settings") or {}
        known_only = {name: changed[name] for name in known & changed.keys()}
        known_only["overrides"] = tuple(
            {name: value for name, value in each.items() if name in known or name in PATTERNS}
            for each in changed.get("overrides", ())
        )
        return cls(
            at=scorecard["at"],
            tenants=scorecard["tenants"],
            settings=ScoringSettings(**known_only),
            days=scorecard.get("days"),
            partial=scorecard.get("partial", False),
            from_files="input" in scorecard,
            stale=scorecard.get("stale"),
        )

    @cached_property
    def view(self) -> View:
        return View(parse_time(self.at), self.settings, self.days)

    def about(self, tenant: str, agent: str | None = None) -> "Snapshot":
        """With that tenant's or agent's own settings."""
        return replace(self, settings=self.settings.of(tenant, agent))

    def since(self, time: str) -> str:
        """How long before the snapshot this was: `45 min`."""
        return format_duration(max(0, self.view.now - parse_time(time)) / SECOND_MS)

    def preamble(self) -> list[Line]:
        lines = [Line(f"As of {minute(self.at)}.", "quiet")]
        if stale := self.stale:
            age = stale["age_seconds"]
            old = "" if age is None else f" These figures are {format_duration(age)} old."
            lines.append(Line(f"Not live. {stale['reason']}{old}", "bad"))
        if self.partial:
            caveat = "This answer is partial: the worker holds only part of the fleet"
            lines.append(Line(f"{caveat}, so agents and figures may be missing.", "warn"))
        return lines

    @property
    def dispatch_window(self) -> str:
        """What calibration and the failing pairs cover."""
        return f"last {counted(self.days, 'day')}" if self.days else "all time"
