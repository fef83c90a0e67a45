"""The few facts by which agents are ordered and counted, so that a list needs no cards."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from fleetpulse.scorers.agent import AgentState, concerns_now
from fleetpulse.scorers.attention import CaseKey, case_keys
from fleetpulse.scorers.catalog import CONCERN_NAMED
from fleetpulse.scorers.model import View
from fleetpulse.streams.engine.slices import in_chunks, in_slices
from fleetpulse.streams.stages.live_agent import Name as Name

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
    cases: tuple[CaseKey, ...] = ()

    @classmethod
    def of(cls, state: AgentState, view: View) -> "Row":
        view, dormant = view.of(state.tenant, state.agent), state.liveness.state == "dormant"
        w, runs = state.w and state.w.figures(view), state.runs
        stuck = bool(runs and (runs.hung or runs.looping()))
        incident = stuck or any(each and each.opened for each in (state.crashes, state.schedule))
        costly = bool(state.tokens and state.tokens.opened)
        score, band = (w["score"], w["band"]) if w else (None, "ok")
        declining = bool(w and w["declining"])
        cases = case_keys(concerns_now(state, view))
        return cls(
            state.tenant, state.agent, dormant, score, band, declining, incident, costly, cases
        )

    @property
    def name(self) -> Name:
        return self.tenant, self.agent


class TenantRow(Struct, array_like=True, frozen=True, gc=False):
    tenant: str
    cases: tuple[CaseKey, ...]


_COUNTED: dict[str, Callable[[Row], bool]] = {
    "attention": lambda row: bool(row.cases),
    "dormant": lambda row: row.dormant,
    "low": lambda row: row.band != "ok",
    "declining": lambda row: row.declining,
    "incidents": lambda row: row.incident or row.costly,
}
FILTERS = (*CONCERN_NAMED, *_COUNTED)
"""Every count has a filter of its name."""


def worst_first(row: Row) -> tuple[object, ...]:
    return math.inf if row.w is None else row.w, row.tenant, row.agent


def trouble_first(row: Row) -> tuple[object, ...]:
    grave = (row.dormant, row.incident, row.band == "governance", row.band == "low")
    rank = (*grave, row.declining or row.costly, bool(row.cases), True).index(True)
    return rank, *worst_first(row)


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


async def having(rows: list[Row], name: str) -> list[Row]:
    """Those that one of `FILTERS` counts."""
    holds = _COUNTED.get(name) or (lambda row: any(key.concern == name for key in row.cases))
    return [row async for some in in_chunks(rows) for row in some if holds(row)]


async def counts(rows: list[Row]) -> dict[str, Any]:
    found, concerns = Counter[str](), Counter[str]()
    async for some in in_chunks(rows):
        found.update({name: sum(map(holds, some)) for name, holds in _COUNTED.items()})
        concerns.update(key.concern for row in some for key in row.cases if not key.number)
    return {
        "agents": len(rows),
        **{name: found[name] for name in _COUNTED},
        "concerns": {name: concerns[name] for name in CONCERN_NAMED if name in concerns},
    }
