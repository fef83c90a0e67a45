"""A backtest for people, and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import cast, get_args

from fleetpulse.schemas.settings.overrides import Override, values_of
from fleetpulse.schemas.times import SECOND_MS, format_duration, format_time
from fleetpulse.scorers.catalog import ALERTS
from fleetpulse.scorers.core.words import UNKNOWN, counted, listed, minute
from fleetpulse.scorers.model import NEVER, Card
from fleetpulse.streams.reports.document import Block, Cell, Line, Section, Table
from fleetpulse.streams.tools.backtest.comparison import DEFAULTS, Backtest, Change, Kind, Total
from fleetpulse.streams.tools.backtest.firings import Firings

_ROWS_OF_A_KIND = 10
_TRY_ONE = (
    "These are the defaults. To compare a setting with them, add it: "
    "--silence-seconds 600, or --set w_low=0.4."
)


def backtest_to_json(backtest: Backtest) -> Card:
    return {
        "from": format_time(backtest.start),
        "to": format_time(backtest.end),
        "settings": {
            name: {"default": getattr(DEFAULTS, name), "tried": value}
            for name, value in backtest.changed.items()
        },
        "defaults": _run(backtest, backtest.defaults),
        "tried": None if backtest.tried is None else _run(backtest, backtest.tried),
        "changes": [
            {
                "change": change.kind,
                **change.series._asdict(),
                "start": format_time(change.start),
                "shift_seconds": change.shift_ms / SECOND_MS or None,
            }
            for change in backtest.changes()
        ],
    }


def _run(backtest: Backtest, firings: Firings) -> Card:
    spells = [(series, spell) for series, each in firings.items() for spell in each]
    return {
        "totals": {alert: backtest.total(firings, alert)._asdict() for alert in ALERTS},
        "firings": [
            {
                **series._asdict(),
                "start": format_time(spell.start),
                "end": None if spell.end == NEVER else format_time(spell.end),
            }
            for series, spell in sorted(spells, key=lambda pair: pair[1].start)
        ],
    }


def page(backtest: Backtest) -> Section:
    title = f"Backtest from {_when(backtest.start)} to {_when(backtest.end)}"
    if backtest.tried is None:
        return Section(title, [*_totals(backtest), Line(_TRY_ONE)])
    return Section(
        title,
        [
            _settings(backtest),
            Section("Alerts (default → tried)", list(_totals(backtest))),
            Section("What changes", list(_changes(backtest.changes()))),
        ],
    )


def _settings(backtest: Backtest) -> Table:
    changed = dict(backtest.changed)
    overrides = cast(Sequence[Override], changed.pop("overrides", ()))
    rows = [(name, name, value) for name, value in changed.items()]
    for each in overrides:
        rows += ((f"{name} of {_scope(each)}", name, v) for name, v in values_of(each).items())
    return Table.of(
        ["Setting", ">Default", ">Tried"],
        [[label, _value(getattr(DEFAULTS, name)), _value(v)] for label, name, v in rows],
    )


def _scope(override: Override) -> str:
    return "/".join([override.get("tenant", "*"), *filter(None, [override.get("agent")])])


def _totals(backtest: Backtest) -> Iterator[Block]:
    runs = [run for run in (backtest.defaults, backtest.tried) if run is not None]
    rows: list[list[Cell | str]] = []
    for alert in ALERTS:
        totals = [backtest.total(run, alert) for run in runs]
        if any(total.firings for total in totals):
            rows.append([alert, *map(_cell, zip(*map(_figures, totals), strict=True))])
    if not rows:
        yield Line(f"None of the {len(ALERTS)} alerts would have fired.", "good")
        return
    yield Table.of(["Alert", ">Firings", ">Agents", ">Time firing"], rows)
    if quiet := len(ALERTS) - len(rows):
        yield Line(f"{counted(quiet, 'other alert')} would not have fired.", "quiet")


def _figures(total: Total) -> tuple[str, str, str]:
    agents = f"{total.agents:,}" if total.agents else UNKNOWN
    time = format_duration(total.seconds) if total.firings else UNKNOWN
    return f"{total.firings:,}", agents, time


def _cell(values: tuple[str, ...]) -> Cell:
    return Cell(values[0]) if len(set(values)) == 1 else Cell(" → ".join(values), "warn")


def _changes(changes: list[Change]) -> Iterator[Block]:
    if not changes:
        yield Line("The same alerts would have begun at the same times.")
        return
    counts = Counter(change.kind for change in changes)
    kinds = [kind for kind in get_args(Kind) if counts[kind]]
    yield Line(f"Firings: {listed(f'{counts[kind]:,} {kind}' for kind in kinds)}.")
    shown = [
        change
        for kind in kinds
        for change in [each for each in changes if each.kind == kind][:_ROWS_OF_A_KIND]
    ]
    yield Table.of(["Who", "Alert", "Begins", "Change"], list(map(_row, shown)))
    if left_out := len(changes) - len(shown):
        yield Line(f"And {left_out:,} more, which --json lists.", "quiet")


def _row(change: Change) -> list[Cell | str]:
    alert, tenant, agent, label = change.series
    what = alert.removeprefix("Fleetpulse") + (f" ({label})" if label else "")
    by = f"{format_duration(abs(change.shift_ms) / SECOND_MS)} " if change.shift_ms else ""
    who = tenant if agent is None else f"{tenant}/{agent}"
    return [who, what, _when(change.start), by + change.kind]


def _when(time: int) -> str:
    return minute(format_time(time))


def _value(value: object) -> str:
    return str(value).removesuffix(".0")
