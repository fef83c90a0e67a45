"""A backtest for programs: every firing and every change."""

from fleetpulse.schemas.times import SECOND_MS, format_time
from fleetpulse.scorers.catalog import ALERTS
from fleetpulse.scorers.model import NEVER, Card
from fleetpulse.streams.tools.backtest.comparison import DEFAULTS, Backtest
from fleetpulse.streams.tools.backtest.firings import Firings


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
