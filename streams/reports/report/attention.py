"""What needs attention, over all tenants. Cases are grouped, so a large fleet reads as quickly."""

import shlex
from typing import Any

from fleetpulse.scorers.attention import Attention, Entry, Group, OpenConcerns, case_keys, case_of
from fleetpulse.scorers.catalog import agent_concerns, tenant_concerns
from fleetpulse.scorers.declaration import Concern
from fleetpulse.streams.reports.document import Block, Finding, Line, Link, Section
from fleetpulse.streams.reports.evidence import newest_run
from fleetpulse.streams.reports.figures import some
from fleetpulse.streams.reports.snapshot import Snapshot

_MAX_REASONS = 5


def attention_section(snapshot: Snapshot) -> Section:
    tenants, view = snapshot.tenants, snapshot.view
    found: OpenConcerns = {
        (name, None): tenant_concerns(card, view.of(name)) for name, card in tenants.items()
    }
    attention = Attention({name: case_keys(found[name, None]) for name in tenants})
    for name, tenant in tenants.items():
        for agent, card in tenant["agents"].items():
            found[name, agent] = agent_concerns(card, view.of(name, agent))
            attention.add(name, agent, case_keys(found[name, agent]))
    findings: list[Block] = [
        _finding(rank, concern, group, found, snapshot)
        for rank, (concern, group) in enumerate(attention.groups(), 1)
    ]
    return Section(
        "Needs attention", findings or [Line("Nothing, on the evidence so far.", "good")]
    )


def _finding(
    rank: int, concern: Concern[Any, Any], group: Group, found: OpenConcerns, snapshot: Snapshot
) -> Finding:
    reasons, runs = [], []
    for entry in group.entries[:_MAX_REASONS]:
        if case := case_of(found, concern.name, entry):
            reasons.append(f"{_label(entry, snapshot)}: {case.reason}")
            if run := newest_run(case.evidence):
                runs.append(Link(f"{_label(entry, snapshot)}, {run.text}", run.url))
    if rest := group.entries[_MAX_REASONS:]:
        reasons.append(f"also {some([_label(entry, snapshot) for entry in rest], 3)}")
    worst = next((entry.agent for entry in group.entries if entry.agent), None)
    command = _explain_command(worst, snapshot) if worst and concern.explained else None
    title = concern.title + (f" ({group.total:,})" if group.total > 1 else "")
    return Finding(rank, title, concern.urgency, reasons, concern.next_step, command, tuple(runs))


def _label(entry: Entry, snapshot: Snapshot) -> str:
    if entry.agent is None:
        return f"tenant {entry.tenant}"
    return f"{entry.tenant}/{entry.agent}" if len(snapshot.tenants) > 1 else entry.agent


def _explain_command(agent: str, snapshot: Snapshot) -> str:
    name = ["--", agent] if agent.startswith("-") else [agent]
    return shlex.join(["fleetpulse", "explain", *name]) + (
        " FILE..." if snapshot.from_files else ""
    )
