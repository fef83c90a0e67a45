import csv
import io
from pathlib import Path

import pytest

from fleetpulse.schemas.actions import Dispatch, Interaction, MemoryWrite, Signals
from fleetpulse.schemas.vocabulary import SIGNALS
from tests.support.reading import read, read_bytes

T, TIME = 1_793_697_300_000, "2026-11-03T09:15:00Z"
HEADER = ["id", "time", "agent", "kind", "p", "accepted", "outcome", "duration_ms", "task"]
TASK = 'Say "a, b; c|d"\n\n\tagain'
ROWS = [
    ["007", TIME, "zoë", "interaction", "0.75", "true", "", "", ""],
    ["", TIME, "NA", "dispatch", "", "", "clean", "45210", TASK],
]
MEANT = [
    Interaction(id="007", time=T, agent="zoë", p=0.75, accepted=True),
    Dispatch(time=T, agent="NA", outcome="clean", duration_ms=45210, task=TASK),
]


def swapped(**cells: str) -> list:
    return [HEADER, *([cells.get(cell, cell) for cell in row] for row in ROWS)]


TABLES = {
    "plain": [HEADER, *ROWS],
    "titles": [["Fleet export, by time"], ["Made", TIME], [], HEADER, *ROWS, ["2 rows"]],
    "headings": [[f" {name.replace('_', ' ').title()} " for name in HEADER], *ROWS],
    "empty rows": [HEADER, [], ROWS[0], [""] * 9, ROWS[1], []],
    "joined files": [HEADER, ROWS[0], HEADER[::-1], ROWS[1][::-1]],
    "trailing separators": [HEADER, *([*row, "", ""] for row in ROWS)],
    "index column": [["", *HEADER], *([str(n), *row] for n, row in enumerate(ROWS))],
    "short rows": [HEADER, ROWS[0][:6], ROWS[1]],
    "n/a": swapped(**{"": "N/A"}),
    "german": swapped(**{"0.75": "0,75", "true": "WAHR", "45210": "45.210"}),
    "units and total": [HEADER, [*[""] * 7, "(ms)", "text"], *ROWS, ["Total", *[""] * 6, "45210"]],
    "pasted": swapped(
        **{"zoë": "\x1b[1mzoë\x1b[0m\u200b", "45210": "45\xa0210 ms", "0.75": "０．７５"}
    ),
    "formatted": swapped(**{"0.75": "75%", "45210": "45,210", "007": '="007"', "true": "Y"}),
}


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("separator", ",;\t|^")
@pytest.mark.parametrize("table", TABLES)
def test_every_dialect_reads_the_same(
    tmp_path: Path, table: str, separator: str, quoting: int
) -> None:
    text = io.StringIO()
    text.write("sep=^\r\n" if separator == "^" else "")
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(TABLES[table])
    actions, tally = read_bytes(tmp_path, text.getvalue().encode("utf-16"))
    assert actions == MEANT
    assert not tally.refused


@pytest.mark.parametrize("cell", ['["a b", "c"]', "a b, c", "a b;c", "['a b', 'c']", "a b | c"])
def test_a_list_cell(tmp_path: Path, cell: str) -> None:
    data = f"time\tagent\tkind\trules_broken\n{TIME}\ta\tMemory Write\t{cell}".encode()
    assert read_bytes(tmp_path, data)[0] == [
        MemoryWrite(time=T, agent="a", rules_broken=["a b", "c"])
    ]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("signals", '{"SIGNAL": 0.5}'),
        ("signals", "SIGNAL=0,5;"),
        ("signals", "{'SIGNAL': 0.5}"),
        ("signals.SIGNAL", "0.5"),
    ],
)
def test_a_map_cell(tmp_path: Path, heading: str, cell: str) -> None:
    signal = min(SIGNALS)
    data = f"time\tkind\t{heading}\n{TIME}\tsignals\t{cell}".replace("SIGNAL", signal)
    assert read_bytes(tmp_path, data.encode())[0] == [Signals(time=T, signals={signal: 0.5})]


@pytest.mark.parametrize(
    "bad",
    [
        '1,"a,decision,1,',
        "1,a,decision,0,5,",
        "1,a,decision,1,,x",
        "1,a,decision,2,",
        pytest.param("1,a,decision,1," + "x" * 200_000, id="long"),
        pytest.param("1,a,memory_write,," + "[" * 50_000, id="deep"),
    ],
)
def test_a_bad_row_loses_nothing_else(tmp_path: Path, bad: str) -> None:
    rows = ["time,agent,kind,score,rules_broken", bad, "1,b,heartbeat,,", '1,"c",heartbeat,,']
    actions, tally = read_bytes(tmp_path, "\n".join(rows).encode())
    assert [action.agent for action in actions] == ["b", "c"]
    assert [problem.line for problem in tally.refusals] == [2]


def test_other_tables_in_a_folder_are_passed_over(tmp_path: Path) -> None:
    (tmp_path / "costs.csv").write_text("time,agent,dollars\n1,a,3\n")
    (tmp_path / "README.md").write_text("Like so:\n```\ntime,agent,kind\n1,a,heartbeat\n```\n")
    assert len(read(tmp_path)[1].skipped) == 2
