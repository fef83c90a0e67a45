"""The few facts by which agents are ordered and counted, so that a list needs no cards."""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.model import View
from fleetpulse.streams.stages.local_state import in_slices

Name = tuple[str, str]
"""A tenant and one of its agents."""
Order = Callable[["Row"], tuple[object, ...]]

_SORTED_AT_ONCE = 2000


class Row(Struct, array_like=True, frozen=True, gc=False):
    tenant: str
    agent: str
    dormant: bool
    w: float | None = None
    band: str = "ok"
    declining: bool = False
    incident: bool = False
    """It is failing or overdue, or has a run that is stuck."""
    costly: bool = False

    @classmethod
    def of(cls, state: AgentState, view: View) -> "Row":
        dormant = state.liveness.state == "dormant"
        w, runs = state.w and state.w.figures(view), state.runs
        stuck = bool(runs and (runs.hung or runs.looping()))
        incident = stuck or any(each and each.opened for each in (state.crashes, state.schedule))
        costly = bool(state.tokens and state.tokens.opened)
        score, band, declining = (
            (w["score"], w["band"], w["declining"]) if w else (None, "ok", False)
        )
        return cls(state.tenant, state.agent, dormant, score, band, declining, incident, costly)

    @property
    def name(self) -> Name:
        return self.tenant, self.agent


def worst_first(row: Row) -> tuple[object, ...]:
    return math.inf if row.w is None else row.w, row.tenant, row.agent


def trouble_first(row: Row) -> tuple[object, ...]:
    troubles = (row.dormant, row.incident, row.band == "governance", row.band == "low")
    return (*troubles, row.declining or row.costly, True).index(True), *worst_first(row)


def by_name(row: Row) -> tuple[object, ...]:
    return row.name


async def ordered(rows: Sequence[Row], order: Order, stop: int | None = None) -> list[Row]:
    """The first `stop` rows in that order. Sorted in runs, so that the stream is never held up."""
    starts = range(0, len(rows), _SORTED_AT_ONCE)
    runs = [
        sorted(rows[n : n + _SORTED_AT_ONCE], key=order)[:stop] async for n in in_slices(starts)
    ]
    first: list[Row] = []
    async for row in in_slices(heapq.merge(*runs, key=order)):
        if len(first) == stop:
            break
        first.append(row)
    return first


async def matching(rows: list[Row], text: str) -> list[Row]:
    """Those whose `tenant/agent` holds the text, in any case."""
    if not (text := text.casefold()):
        return rows
    return [r async for r in in_slices(rows) if text in f"{r.tenant}/{r.agent}".casefold()]


async def counts(rows: Iterable[Row]) -> dict[str, int]:
    agents = dormant = low = declining = incidents = 0
    async for row in in_slices(rows):
        agents += 1
        dormant += row.dormant
        low += row.band != "ok"
        declining += row.declining
        incidents += row.incident or row.costly
    return {
        "agents": agents,
        "dormant": dormant,
        "low": low,
        "declining": declining,
        "incidents": incidents,
    }
