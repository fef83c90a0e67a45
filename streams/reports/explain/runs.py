"""An agent's runs, tokens and tools, beside what is usual for it."""

from collections.abc import Iterator

from fleetpulse.schemas.vocabulary import OUTCOMES
from fleetpulse.scorers.agent import AgentCard
from fleetpulse.scorers.core.words import percent
from fleetpulse.scorers.incidents.schedule import expectation
from fleetpulse.scorers.incidents.tokens import rise
from fleetpulse.streams.reports.document import Block, Line, Section, Table, Tone


def runs_section(card: AgentCard) -> Section | None:
    blocks = list(_blocks(card))
    return Section("Runs", blocks) if blocks else None


def _blocks(card: AgentCard) -> Iterator[Block]:
    if runs := card.get("runs"):
        ended = ", ".join(f"{runs[name]} {name}" for name in OUTCOMES if runs[name])
        held = (
            f"Open: {runs['open']:,}, of which {runs['hung']} hung and {runs['looping']} looping."
        )
        yield Line(f"{held} Lately ended: {ended or 'none'}.")
    if (crashes := card.get("crashes")) and crashes["usual"] is not None:
        rates = f"{percent(crashes['recent'])} lately, against a usual {percent(crashes['usual'])}"
        yield Line(f"Crashes: {rates}.", "bad" if crashes["failing"] else "plain")
    if (schedule := card.get("schedule")) and (period := schedule["every_seconds"]):
        tone: Tone = "bad" if schedule["overdue"] else "plain"
        yield Line(f"It {expectation(period, schedule['learnt'])}.", tone)
    if tokens := card.get("tokens"):
        typical = f"; {rise(tokens['recent'], tokens['usual'])}" if tokens["usual"] else ""
        totals = f"{tokens['input']:,} in and {tokens['output']:,} out"
        yield Line(f"Tokens: {totals}{typical}.", "warn" if tokens["risen"] else "plain")
    if tools := card.get("tools"):
        busiest = sorted(tools.items(), key=lambda pair: -pair[1]["calls"])
        yield Table.of(
            ["tool", ">calls", ">errors", ">denied"],
            [[n, f"{c['calls']:,}", f"{c['errors']:,}", f"{c['denied']:,}"] for n, c in busiest],
        )
