"""An agent's runs, tokens and tool calls by UTC day, for charts."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, TypedDict

from fleetpulse.schemas.vocabulary import OUTCOMES
from fleetpulse.scorers.core.days import MONTH_DAYS, DayCounts
from fleetpulse.scorers.incidents.tool_use import OUTCOME_COLUMNS

if TYPE_CHECKING:
    from fleetpulse.scorers.agent import AgentState

Series = dict[str, list[int]]
"""Each list ends with today, and goes back 30 days or to the first that was counted."""


class DailyCard(TypedDict):
    runs: Series | None
    tokens: Series | None
    tools: Series | None


def daily_card(state: "AgentState", today: int) -> DailyCard:
    def series(counts: DayCounts | None, names: Iterable[str]) -> Series | None:
        if counts is None:
            return None
        found = {name: counts.series(today, MONTH_DAYS, n) for n, name in enumerate(names)}
        return found if any(map(any, found.values())) else None

    runs, tokens, tools = state.calibration, state.tokens, state.tools
    return {
        "runs": series(runs.by_day if runs else None, OUTCOMES),
        "tokens": series(tokens.by_day if tokens else None, ("input", "output")),
        "tools": series(tools.by_day if tools else None, OUTCOME_COLUMNS),
    }
