import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import format_time
from tests.support.reading import read_bytes

FILES = {
    "csv": lambda times: "time;agent;kind\n" + "".join(f"{t};a;heartbeat\n" for t in times),
    "json": lambda times: (
        "\n"
        + "".join(json.dumps({"time": t, "agent": "a", "kind": "heartbeat"}) + "\n" for t in times)
    ),
    "ledger": lambda times: (
        "# Fitness\n"
        + "".join(
            f"| {t} | s | t{n} | a | m | x | 1 | 2 | clean | |\n" for n, t in enumerate(times)
        )
    ),
}


def read_times(folder: Path, times: list, layout: str = "csv", **settings):
    actions, tally = read_bytes(
        folder, FILES[layout](times).encode(), settings=Settings(**settings)
    )
    return [format_time(a.time)[:19] for a in actions if a.kind != "status"], tally


@pytest.mark.parametrize("layout", FILES)
@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y, %H.%M.%S",
        "%d-%m-%Y %H:%M:%S GMT",
        "%Y/%m/%d %H:%M:%S UTC",
        "%B %d, %Y at %I:%M:%S%p",
        "%d-%b-%y %H:%M:%S",
        "%a, %d %b %Y %H:%M:%S +0000",
        "%a %b %d %H:%M:%S UTC %Y",
        "%H:%M:%S %d %B %Y",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H%M%S",
    ],
)
def test_any_time_survives_any_spelling(tmp_path: Path, layout: str, form: str) -> None:
    rng, start = random.Random(form), datetime(2026, 1, 1, tzinfo=UTC)
    moments = [start + timedelta(seconds=rng.randrange(10**8)) for _ in range(60)]
    times, _ = read_times(tmp_path, [moment.strftime(form) for moment in moments], layout)
    assert times == [moment.isoformat()[:19] for moment in moments]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("03.04.2026", "2026-04-03T00:00:00"),
        ("03.04.26", "2026-04-03T00:00:00"),
        ("4/4/2026 12am", "2026-04-04T00:00:00"),
        ("3rd of Sept. 2026 9:15 p.m. GMT+2", "2026-09-03T19:15:00"),
        ("Tue Nov 03 2026 09:15:00 GMT-0330 (Newfoundland Time)", "2026-11-03T12:45:00"),
        ("46329.385416667", "2026-11-03T09:15:00"),
        ("46329,5", "2026-11-03T12:00:00"),
        ("1,770,000,000", "2026-02-02T02:40:00"),
    ],
)
def test_a_single_time(tmp_path: Path, written: str, meant: str) -> None:
    assert read_times(tmp_path, [written])[0] == [meant]


@pytest.mark.parametrize(
    "written", ["Nov 2026", "3 Nov", "09:15", "31/04/2026", "2026-11-03 09:15 CST", "1.79E+09"]
)
def test_what_a_time_leaves_open_is_not_guessed(tmp_path: Path, written: str) -> None:
    times, tally = read_times(tmp_path, [written])
    assert not times
    assert written in tally.refusals[0].reason


@pytest.mark.parametrize("written", ["26-11-25", "26/11/03"])
def test_a_short_year_in_front_is_not_taken_for_a_day(tmp_path: Path, written: str) -> None:
    times, tally = read_times(tmp_path, [written])
    assert not times
    assert "could start with its year" in tally.unreadable[0].reason


def test_a_clock_that_starts_at_zero_is_no_spreadsheets(tmp_path: Path) -> None:
    assert read_times(tmp_path, [43200, 60], "json")[0][0] == "1970-01-01T12:00:00"


@pytest.mark.parametrize("layout", FILES)
@pytest.mark.parametrize("others", [[], ["13/01/2026", "01/13/2026"]])
def test_an_open_date_order_stops_the_file(tmp_path: Path, layout: str, others: list) -> None:
    written = ["2026-01-01", "03/04/2026", *others]
    times, tally = read_times(tmp_path, written, layout)
    [problem] = tally.unreadable
    assert (times, tally.mapped, problem.line) == ([], 0, 3)
    assert "'03/04/2026'" in problem.reason
    assert "--date-order dmy or --date-order mdy" in problem.reason

    times, tally = read_times(tmp_path, written, layout, date_order="mdy")
    assert times[1] == "2026-03-04T00:00:00"
    assert tally.refused.total() == bool(others)


@pytest.mark.parametrize(
    ("separator", "written", "mark", "meant"),
    [
        (";", ["1,234", "0,5"], None, [1.234, 0.5]),
        (";", ["1.234", "−1.000,5"], None, [1234, -1000.5]),
        (";", ["1,234", "0.5"], None, [1234, 0.5]),
        (";", ["1 234,5", "1'234"], None, [1234.5, 1234]),
        (";", ["(0.5)", "2-"], None, [-0.5, -2]),
        ("\t", ["1.234"], None, [1.234]),
        ("\t", ["1,234"], "comma", [1.234]),
        ("\t", ["1,234"], "point", [1234]),
        ("\t", ["1,234"], None, []),
        (";", ["1.234"], None, []),
        (";", ["1,234", "0,5", "0.5"], None, []),
    ],
)
def test_the_decimal_mark_is_the_files(
    tmp_path: Path, separator: str, written: list, mark, meant: list
) -> None:
    rows = ["time;kind;agent;predicted;observed", *(f"1;prediction;a;1;{n}" for n in written)]
    data = "\n".join(rows).replace(";", separator).encode()
    actions, tally = read_bytes(tmp_path, data, settings=Settings(decimal_mark=mark))
    assert [action.observed for action in actions] == meant
    assert ["--decimal-mark" in p.reason for p in tally.unreadable] == ([] if meant else [True])
