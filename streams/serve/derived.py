"""What readers have worked out from an agent. It lasts until the agent or the day changes."""

from msgspec import Struct

from fleetpulse.scorers.model import View
from fleetpulse.streams.serve.readmodel.rows import Row
from fleetpulse.streams.stages.agent_table import Agent


class Derived(Struct, gc=False):
    day: int
    row: Row | None = None
    lines: bytes | None = None
    """Its series, compressed. Empty if they change with time alone."""


def derived_of(agent: Agent, view: View) -> Derived:
    held: Derived | None = agent.derived
    if held is None or held.day != view.today:
        held = agent.derived = Derived(view.today)
    return held
