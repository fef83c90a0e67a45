"""What needs attention, over all tenants. Cases are grouped, so a large fleet reads as quickly."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from fleetpulse.scorers.model import Card
from fleetpulse.streams.reports.document import Block, Finding, Line, Section
from fleetpulse.streams.reports.figures import some
from fleetpulse.streams.reports.report.concerns import CONCERNS, Concern
from fleetpulse.streams.reports.snapshot import Snapshot

_MAX_REASONS = 5


class _Subject(NamedTuple):
    label: str
    tenant: str
    agent: str | None
    card: Card


class _Case(NamedTuple):
    subject: _Subject
    severity: float
    reason: str


def attention_section(snapshot: Snapshot) -> Section:
    subjects = list(_subjects(snapshot))
    findings: list[Block] = []
    for concern in CONCERNS:
        cases = [
            _Case(subject, *trouble)
            for subject in subjects
            for trouble in concern.check(subject.card, snapshot)
        ]
        if cases:
            findings.append(_finding(len(findings) + 1, concern, cases, snapshot))
    return Section(
        "Needs attention", findings or [Line("Nothing, on the evidence so far.", "good")]
    )


def _subjects(snapshot: Snapshot) -> Iterator[_Subject]:
    for name, tenant in snapshot.tenants.items():
        yield _Subject(f"tenant {name}", name, None, tenant)
        prefix = f"{name}/" if len(snapshot.tenants) > 1 else ""
        for agent, card in tenant["agents"].items():
            if card["liveness"]["state"] != "retired":
                yield _Subject(prefix + agent, name, agent, card)


def _finding(rank: int, concern: Concern, cases: list[_Case], snapshot: Snapshot) -> Finding:
    # A tenant's figure that comes from one agent alone would only repeat that agent's.
    of_agents = {(case.subject.tenant, case.reason) for case in cases if case.subject.agent}
    cases = [c for c in cases if c.subject.agent or (c.subject.tenant, c.reason) not in of_agents]
    cases.sort(key=lambda case: (case.subject.agent is not None, -case.severity))
    reasons = [f"{case.subject.label}: {case.reason}" for case in cases[:_MAX_REASONS]]
    if rest := cases[_MAX_REASONS:]:
        reasons.append(f"also {some([case.subject.label for case in rest], 3)}")
    worst = next((case.subject.agent for case in cases if case.subject.agent), None)
    command = _explain_command(worst, snapshot) if worst and concern.explain else None
    title = concern.title + (f" ({len(cases):,})" if len(cases) > 1 else "")
    return Finding(rank, title, concern.tone, reasons, concern.next_step, command)


def _explain_command(agent: str, snapshot: Snapshot) -> str:
    name = ["--", agent] if agent.startswith("-") else [agent]
    return shlex.join(["fleetpulse", "explain", *name]) + (
        " FILE..." if snapshot.from_files else ""
    )
