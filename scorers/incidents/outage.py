"""`tenant.outage`: much of a fleet is failing at once.

Agents are counted by the slot of time in which each last ended a run. So the state stays small
however many there are, and those that have not run lately drop out by themselves.
"""

from typing import TypedDict

from msgspec import Struct, field

from fleetpulse.schemas.times import MINUTE_MS, SECOND_MS, format_time
from fleetpulse.scorers.core.words import listed, words
from fleetpulse.scorers.incidents.evidence import EvidenceCard, evidence_cards, most_common
from fleetpulse.scorers.incidents.reports import Failure, StandingReport, shared_changes
from fleetpulse.scorers.incidents.run import Opened
from fleetpulse.scorers.model import Context, View

SLOT_MS = 5 * MINUTE_MS

_NAMED_AGENTS = 20
_SHAREABLE = ("error_type", "model", "tool", "version", "instance")


class OutageFigures(TypedDict):
    open: bool
    failing: int
    ran: int
    shared: dict[str, str]


class OutageCard(OutageFigures):
    since: str | None
    agents: list[str]
    evidence: list[EvidenceCard]


class Outage(Struct, omit_defaults=True):
    slots: dict[int, list[int]] = field(default_factory=dict)
    """How many agents last ran in each slot, and how many of those are failing."""
    newest: int = 0
    failures: dict[str, tuple[int, Failure]] = field(default_factory=dict)
    """The failing agents that were last heard of, each with its slot."""
    opened: Opened | None = None
    shared: dict[str, str] = field(default_factory=dict)
    """As when it opened: it labels an alert, which must stay one alert."""

    def apply(self, report: StandingReport, ctx: Context) -> None:
        settings = ctx.settings
        forgotten = not report.after.slot
        self.newest = self.newest if forgotten else max(self.newest, report.time)
        self._count(report, self.newest - round(settings.outage_window_seconds * SECOND_MS))
        ran, failing = self._totals()
        opens_at = max(settings.outage_agents, settings.outage_share * ran)
        if not self.opened:
            # Forgetting a tenant's sound agents first must not look like an outage.
            if failing >= opens_at and not forgotten:
                self._open(ctx)
        # It ends well short of where it began, so that one agent cannot make it flap.
        elif failing <= opens_at / 2:
            self._close(self.opened, max(self.newest, report.time), ctx)

    def figures(self) -> OutageFigures | None:
        if not self.newest:
            return None
        ran, failing = self._totals()
        return {"open": bool(self.opened), "failing": failing, "ran": ran, "shared": self.shared}

    def card(self, view: View) -> OutageCard | None:
        if not (figures := self.figures()):
            return None
        return {
            **figures,
            "since": format_time(self.opened.time) if self.opened else None,
            "agents": sorted(self.failures),
            "evidence": evidence_cards([each.evidence for each in self._behind()], view.settings),
        }

    def _count(self, report: StandingReport, lately: int) -> None:
        slots, failures, first = self.slots, self.failures, lately // SLOT_MS
        before, after = report.before, report.after
        if counts := slots.get(before.slot):
            counts[0] -= 1
            counts[1] -= before.failing
        counts = slots.setdefault(after.slot, [0, 0])
        counts[0] += 1
        counts[1] += after.failing
        failures.pop(report.agent, None)
        if report.failure:
            failures[report.agent] = after.slot, report.failure
        for slot in [slot for slot in slots if slot < first]:
            del slots[slot]
        for agent in [agent for agent, (slot, _) in failures.items() if slot < first]:
            del failures[agent]
        if len(failures) > _NAMED_AGENTS:
            del failures[next(iter(failures))]

    def _totals(self) -> tuple[int, int]:
        counts = self.slots.values()
        return sum(each[0] for each in counts), sum(each[1] for each in counts)

    def _behind(self) -> list[Failure]:
        return [failure for _, failure in self.failures.values()]

    def _open(self, ctx: Context) -> None:
        (ran, failing), behind = self._totals(), self._behind()
        evidence = [each.evidence for each in behind]
        self.shared = {name: v for name in _SHAREABLE if (v := most_common(evidence, name))}
        event = ctx.emit(
            "tenant.outage",
            self.newest,
            f"{ctx.name} has an outage: {extent(failing, ran, self.shared)}",
            change=("ok", "outage"),
            value=float(failing),
            details={
                "agents": sorted(self.failures),
                "failing": failing,
                "ran": ran,
                "shared": self.shared,
                "evidence": evidence_cards(evidence, ctx.settings),
                "changed": shared_changes(behind),
            },
        )
        self.opened = Opened(event, self.newest)

    def _close(self, opened: Opened, time: int, ctx: Context) -> None:
        ran, failing = self._totals()
        ctx.emit(
            "tenant.recovered",
            time,
            f"{ctx.name}'s outage is over: {extent(failing, ran, {})}",
            change=("outage", "ok"),
            value=float(failing),
            resolves=opened.id,
            details={"agents": sorted(self.failures), "failing": failing, "ran": ran},
        )
        self.opened, self.shared = None, {}


def extent(failing: int, ran: int, shared: dict[str, str]) -> str:
    """`8 of the 9 agents that ran lately are failing; most share the error type 503`."""
    count = f"{failing:,} of the {ran:,} agents that ran lately {'is' if failing == 1 else 'are'}"
    facts = [f"the {words(name)} {value}" for name, value in shared.items()]
    return f"{count} failing" + (f"; most share {listed(facts)}" if facts else "")
