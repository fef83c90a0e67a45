"""The sections of the report, in order."""

import math
from collections.abc import Iterator

from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.streams.reports.document import Block, Line, Section
from fleetpulse.streams.reports.figures import some
from fleetpulse.streams.reports.missing import no_evidence
from fleetpulse.streams.reports.report.attention import attention_section
from fleetpulse.streams.reports.report.behaviour import development_section, swarm_section
from fleetpulse.streams.reports.report.fitness import efs_section
from fleetpulse.streams.reports.report.fleet import fleet_section
from fleetpulse.streams.reports.report.project import lifecycle_section, maturity_section
from fleetpulse.streams.reports.snapshot import Snapshot

_MAX_TENANTS = 5
_SECTIONS = {
    "agents": fleet_section,
    "lifecycle": lifecycle_section,
    "efs": efs_section,
    "maturity": maturity_section,
    "swarm": swarm_section,
    "development": development_section,
}


def report(snapshot: Snapshot) -> Section:
    tenants = snapshot.tenants
    blocks: list[Block] = [*snapshot.preamble()]
    if not tenants:
        blocks.append(Line("No action has been scored yet. Send some with fleetpulse send."))
        return Section("Fleet report", blocks)
    blocks.append(attention_section(snapshot))
    names = sorted(tenants, key=lambda name: _w(tenants[name]))
    for name in names[:_MAX_TENANTS]:
        blocks.append(Section(f"Tenant {name}", list(_tenant(tenants[name], snapshot.about(name)))))
    if rest := names[_MAX_TENANTS:]:
        hint = f"Tenants come lowest W first. Use --tenant to see {some(rest)}."
        blocks.append(Section("Other tenants", [Line(hint)]))
    return Section("Fleet report", blocks)


def _w(tenant: TenantCard) -> float:
    return w["score"] if (w := tenant.get("w")) else math.inf


def _tenant(tenant: TenantCard, snapshot: Snapshot) -> Iterator[Block]:
    sections = {key: write(tenant, snapshot) for key, write in _SECTIONS.items()}
    yield from filter(None, sections.values())
    missing = [key for key, section in sections.items() if section is None]
    # In a partial answer, the evidence may well be with another worker.
    if missing and not snapshot.partial:
        yield no_evidence(missing)
