import gzip
import json
import random
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import pytest

from fleetpulse.streams.ingest.files.content import MAX_RECORD_BYTES, Content
from fleetpulse.streams.ingest.files.tally import Tally
from tests.support.reading import read, read_bytes

RECORDS = [
    {"id": f"e{n}", "time": 1_770_000_000 + n, "agent": "zoë", "kind": kind, **fields}
    for n, (kind, fields) in enumerate(
        [
            ("heartbeat", {}),
            ("dispatch", {"outcome": "clean", "task": 'a "}, {" b \\'}),
            ("profile", {"type_affinity": {"*": "low"}, "dominant_phases": ["genesis"]}),
            ("heartbeat", {"extra": [{"a": {}}, {"b": [[]]}]}),
            ("task", {"verdict": "green"}),
        ]
    )
]
IDS = [record["id"] for record in RECORDS]
ROWS = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
LAYOUTS = {
    "lines": "\n".join(ROWS) + "\n",
    "blank lines": "\n\n" + "\n \n".join(ROWS),
    "array on one line": f"[{','.join(ROWS)}]",
    "array of rows": "[\n" + ",\n".join(ROWS) + "\n]\n",
    "fenced": "```json\n// Today\n[\n" + ",\n  # next\n".join(ROWS) + "\n]\n```\n",
    "spare commas": "# Today\n" + "\n".join(f"{row[:-1]},}}" for row in ROWS),
    "capitals": "\n".join(ROWS).replace('"kind"', '"Kind"').replace('"id"', '"ID"'),
    "pretty array": json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "pretty objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
}
SAVINGS: dict[str, Callable[[str], bytes]] = {
    "utf-8": str.encode,
    "utf-8 marked": lambda text: text.encode("utf-8-sig"),
    "utf-16 marked": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 bare": lambda text: text.encode("utf-16-be"),
    "utf-32 marked": lambda text: text.encode("utf-32"),
    "utf-32 bare": lambda text: text.encode("utf-32-le"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "gzip in two members": lambda text: b"".join(
        gzip.compress(part.encode()) for part in (text[:50], text[50:])
    ),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_way_of_saving_reads_the_same(tmp_path: Path, layout: str, saving: str) -> None:
    expected, _ = read_bytes(tmp_path, LAYOUTS["lines"].encode())
    actions, tally = read_bytes(tmp_path, SAVINGS[saving](LAYOUTS[layout]))
    assert [action.id for action in actions] == IDS
    assert actions == expected
    assert tally.read == tally.mapped == len(RECORDS)


def test_lines_do_not_depend_on_where_chunks_are_cut(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("fleetpulse.streams.ingest.files.content.HEAD_BYTES", 24)
    rng = random.Random(1)
    for _ in range(300):
        text = "start" + "".join(rng.choices(["a", "é", "𝄞", "\r", "\n", "\r\n"], k=40))
        data = text.encode(rng.choice(["utf-8", "utf-16", "utf-32"]))
        data = gzip.compress(data) if rng.random() < 0.3 else data
        size = rng.randint(1, 9)
        chunks = [data[start : start + size] for start in range(0, len(data), size)]
        expected = [(n, row.encode()) for n, row in enumerate(text.splitlines(), 1) if row]
        assert list(Content("x", chunks, Tally()).lines()) == expected


@pytest.mark.parametrize(
    ("start", "comma", "end"), [("", "\n", ""), ("[", ",", "]"), ("[", ",\n", "]")]
)
@pytest.mark.parametrize(
    "bad",
    [
        '{"kind": "task", "time": 1770000000, "agent": "a"}',
        '{"kind": "task", "agent": "a"',
        '{"kind": "task", "agent": "a, "time": 1}',
        '{"kind": "task", "faults": ["gap"}',
        "{'kind': 'task'}",
        "null",
        '"a, b"',
        pytest.param('{"a":' * 5000 + "1" + "}" * 5000, id="deep"),
        pytest.param('{"a":[' * 50_000 + "]}" * 50_000, id="deeper"),
        pytest.param('{"a":' * 50_000 + "1" + "}" * 50_000, id="deepest"),
    ],
)
def test_a_bad_record_loses_nothing_else(
    tmp_path: Path, start: str, comma: str, end: str, bad: str
) -> None:
    text = start + comma.join([*ROWS[:2], bad, *ROWS[2:]]) + end
    actions, tally = read_bytes(tmp_path, text.encode())
    assert [action.id for action in actions] == IDS
    assert [problem.line for problem in tally.refusals] == [3 if "\n" in comma else 1]


@pytest.mark.parametrize(
    "first", ["[INFO] start", "{", '{"id": "cut', pytest.param("x" * 400_000, id="long")]
)
def test_a_bad_first_line_does_not_hide_the_format(tmp_path: Path, first: str) -> None:
    (tmp_path / "log").write_text(f"{first}\n{LAYOUTS['lines']}")
    actions, tally = read(tmp_path)
    assert [action.id for action in actions] == IDS
    assert [problem.line for problem in tally.refusals] == [1]


def test_an_endless_line_is_refused_without_being_held(tmp_path: Path) -> None:
    megabyte = gzip.compress(b"x" * 2**20 + random.Random(1).randbytes(16_000).hex().encode())
    ends = [gzip.compress(text.encode()) for text in (f"{ROWS[0]}\n", f"\n{ROWS[1]}")]
    tracemalloc.start()
    actions, tally = read_bytes(tmp_path, ends[0] + megabyte * 100 + ends[1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [action.id for action in actions] == IDS[:2]
    assert [(p.line, p.reason) for p in tally.refusals] == [(2, "it is over 16 MiB long")]
    assert peak < 1.5 * MAX_RECORD_BYTES


def test_an_array_on_one_line_may_be_longer_than_any_line(tmp_path: Path) -> None:
    row = json.dumps({**RECORDS[0], "note": "n" * 50_000})
    _, tally = read_bytes(tmp_path, f"[{','.join([row] * 700)}]".encode())
    assert tally.read == tally.mapped == 700


def test_a_typo_is_pointed_out_once(tmp_path: Path) -> None:
    _, tally = read_bytes(
        tmp_path, (json.dumps({**RECORDS[4], "iteratons": 3}) + "\n").encode() * 3
    )
    [warning] = tally.warnings
    assert warning.line == 1
    assert "'iterations'" in warning.reason


def test_a_cut_gzip_file_gives_what_it_has_and_is_reported(tmp_path: Path) -> None:
    actions, tally = read_bytes(tmp_path, gzip.compress(LAYOUTS["lines"].encode())[:-6])
    assert len(actions) == len(RECORDS)
    assert [problem.reason for problem in tally.unreadable] == ["its gzip data is cut short"]
