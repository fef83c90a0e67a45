"""What needs attention, over all tenants. Cases are grouped, so a large fleet reads as quickly."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from fleetpulse.scorers.catalog import CONCERNS, agent_concerns, tenant_concerns
from fleetpulse.scorers.declaration import Case, Concern
from fleetpulse.streams.reports.document import Block, Finding, Line, Link, Section
from fleetpulse.streams.reports.evidence import newest_run
from fleetpulse.streams.reports.figures import some
from fleetpulse.streams.reports.snapshot import Snapshot

_MAX_REASONS = 5


class _Case(NamedTuple):
    label: str
    tenant: str
    agent: str | None
    severity: float
    reason: str
    run: Link | None

    @classmethod
    def of(cls, label: str, tenant: str, agent: str | None, case: Case) -> "_Case":
        return cls(label, tenant, agent, case.severity, case.reason, newest_run(case.evidence))


def attention_section(snapshot: Snapshot) -> Section:
    by_name = defaultdict(list)
    for name, case in _cases(snapshot):
        by_name[name].append(case)
    findings: list[Block] = []
    for concern in CONCERNS:
        if cases := by_name.pop(concern.name, None):
            findings.append(_finding(len(findings) + 1, concern, cases, snapshot))
    return Section(
        "Needs attention", findings or [Line("Nothing, on the evidence so far.", "good")]
    )


def _cases(snapshot: Snapshot) -> Iterator[tuple[str, _Case]]:
    """Each with the name of its concern."""
    for name, tenant in snapshot.tenants.items():
        for concern, case, _ in tenant_concerns(tenant, snapshot.view):
            yield concern.name, _Case.of(f"tenant {name}", name, None, case)
        prefix = f"{name}/" if len(snapshot.tenants) > 1 else ""
        for agent, card in tenant["agents"].items():
            for concern, case, _ in agent_concerns(card, snapshot.view):
                yield concern.name, _Case.of(prefix + agent, name, agent, case)


def _finding(
    rank: int, concern: Concern[Any, Any], cases: list[_Case], snapshot: Snapshot
) -> Finding:
    # A tenant's figure that comes from one agent alone would only repeat that agent's.
    of_agents = {(case.tenant, case.reason) for case in cases if case.agent}
    cases = [c for c in cases if c.agent or (c.tenant, c.reason) not in of_agents]
    cases.sort(key=lambda case: (case.agent is not None, -case.severity))
    reasons = [f"{case.label}: {case.reason}" for case in cases[:_MAX_REASONS]]
    if rest := cases[_MAX_REASONS:]:
        reasons.append(f"also {some([case.label for case in rest], 3)}")
    worst = next((case.agent for case in cases if case.agent), None)
    command = _explain_command(worst, snapshot) if worst and concern.explained else None
    title = concern.title + (f" ({len(cases):,})" if len(cases) > 1 else "")
    runs = (Link(f"{c.label}, {c.run.text}", c.run.url) for c in cases[:_MAX_REASONS] if c.run)
    return Finding(rank, title, concern.urgency, reasons, concern.next_step, command, tuple(runs))


def _explain_command(agent: str, snapshot: Snapshot) -> str:
    name = ["--", agent] if agent.startswith("-") else [agent]
    return shlex.join(["fleetpulse", "explain", *name]) + (
        " FILE..." if snapshot.from_files else ""
    )
