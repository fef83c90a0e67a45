"""A tenant's agents, the worst first, each figure with the size of its sample."""

from collections import Counter
from collections.abc import Iterator

from fleetpulse.scorers.agent import AgentCard
from fleetpulse.scorers.calibration import CalibrationCard
from fleetpulse.scorers.core.maths import whole
from fleetpulse.scorers.core.words import UNKNOWN, counted, percent, w_text
from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.scorers.wscore import WCard
from fleetpulse.streams.reports.agent_table import worst_first
from fleetpulse.streams.reports.document import Block, Cell, Line, Section, Table, Tone
from fleetpulse.streams.reports.figures import failing_tools, sparkline
from fleetpulse.streams.reports.report.tables import known_columns, left_out
from fleetpulse.streams.reports.snapshot import Snapshot

_MAX_ROWS = 25
_SPARK_DAYS = 14
_STATE_TONES: dict[str, Tone] = {"dormant": "bad", "active": "good"}
_HEADINGS = ["agent", "state", ">W", ">n", f"{_SPARK_DAYS} days", ">clean", "95% CI", ">err", ">RS"]
_LEGEND = {
    "W": "W: quality of recent work, 0 to 1, over n actions (~ too few to judge, ↓ declining).",
    "clean": "clean: of the dispatches that did not error (err), {window}.",
    "RS": "RS: relevance, 0 to 100.",
}


def fleet_section(tenant: TenantCard, snapshot: Snapshot) -> Section | None:
    agents = tenant["agents"]
    if not agents:
        return None
    names = [n for n in worst_first(agents) if agents[n]["liveness"]["state"] != "retired"]
    names.sort(key=lambda name: _is_history(agents[name]))
    rows = [_row(name, agents[name]) for name in names[:_MAX_ROWS]]
    blocks: list[Block] = [Line(_summary(tenant))]
    if rows:
        table = known_columns(_HEADINGS, rows)
        blocks += [table, *left_out(len(names) - len(rows), "agent"), *_legend(table, snapshot)]
    return Section("Fleet", [*blocks, *_failing(tenant, snapshot), *_tools(tenant)])


def _is_history(card: AgentCard) -> bool:
    """Whatever its record, an agent that has done nothing for a month is not today's news."""
    dispatched = card["calibration"] and card["calibration"]["last_30d"]
    return card["liveness"]["state"] == "idle" and not (card["w"] or dispatched)


def _summary(tenant: TenantCard) -> str:
    states = Counter(card["liveness"]["state"] for card in tenant["agents"].values())
    by_state = ", ".join(f"{count:,} {state}" for state, count in states.most_common())
    facts = [f"{counted(states.total(), 'agent')}: {by_state}."]
    if w := tenant.get("w"):
        facts.append(f"Mean W {w_text(w['score'])} over {counted(w['agents'], 'agent')}.")
    if sent := tenant.get("dispatches"):
        week = counted(sent["last_7d"], "dispatch", "dispatches")
        facts.append(f"{week} in 7 days, {sent['last_30d']:,} in 30.")
    return " ".join(facts)


def _row(name: str, card: AgentCard) -> list[Cell | str]:
    state, score = (
        card["liveness"]["state"],
        card["relevance"]["score"] if card["relevance"] else None,
    )
    return [
        name,
        Cell(state, _STATE_TONES.get(state, "quiet")),
        *_w_cells(card["w"]),
        *_calibration_cells(card["calibration"]),
        UNKNOWN if score is None else str(whole(score)),
    ]


def _w_cells(w: WCard | None) -> list[Cell | str]:
    if not w:
        return [UNKNOWN] * 3
    mark = "~" if w["provisional"] else "↓" if w["declining"] else ""
    tone: Tone = "quiet" if w["provisional"] else "warn" if mark else "plain"
    if w["band"] != "ok":
        tone = "bad"
    days = w["daily"][-_SPARK_DAYS:]
    spark = sparkline(days, _SPARK_DAYS) if len(days) - days.count(None) > 1 else UNKNOWN
    return [Cell(mark + w_text(w["score"]), tone), f"{w['actions']:,}", Cell(spark, tone)]


def _calibration_cells(card: CalibrationCard | None) -> list[Cell | str]:
    if not card:
        return [UNKNOWN] * 3
    errors = f"{card['errored']:,}" if card["errored"] else UNKNOWN
    if card["interval"] is None:
        return [UNKNOWN, UNKNOWN, errors]
    low, high = card["interval"]
    clean = f"{card['clean']}/{card['total'] - card['errored']}"
    return [clean, Cell(f"{100 * low:.0f}-{percent(round(high, 9))}", "quiet"), errors]


def _legend(table: Table, snapshot: Snapshot) -> Iterator[Line]:
    notes = [_LEGEND[each.text] for each in table.headings if each.text in _LEGEND]
    if notes:
        yield Line(" ".join(notes).format(window=snapshot.dispatch_window), "quiet")


def _failing(tenant: TenantCard, snapshot: Snapshot) -> Iterator[Table]:
    if pairs := [pair for pair in tenant.get("failing_pairs") or () if pair["count"] > 1]:
        yield Table.of(
            [f"failing most, {snapshot.dispatch_window}", "task", ">times"],
            [[p["agent"], p["task"] or "(no description)", f"{p['count']:,}"] for p in pairs],
        )


def _tools(tenant: TenantCard) -> Iterator[Table]:
    if tools := failing_tools(tenant):
        yield Table.of(
            ["tools with the most errors", ">errors", ">calls", ">share"],
            [
                [name, f"{t['errors']:,}", f"{t['calls']:,}", percent(t["errors"] / t["calls"])]
                for name, t in tools
            ],
        )
