import random
from pathlib import Path

import pytest

from fleetpulse.streams.ingest.files.content import CHUNK_BYTES, Content, transcoded
from fleetpulse.streams.ingest.files.tally import Tally
from tests.support.reading import read_bytes

WESTERN = ["é", "Ærø", "“x” – ±", "€", "\x1b[1m", "|---|"]
OTHERS = ["✓ → ×", "🙂😊", "日本語", "Привет", "Ã©", "مراجع"]
WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", *WIDE])
def test_short_and_odd_text_comes_out_as_written(encoding: str) -> None:
    rng, words = random.Random(encoding), WESTERN if encoding == "cp1252" else WESTERN + OTHERS
    for _ in range(300):
        rows = [f"{rng.choice(words)};{n};heartbeat" for n in range(rng.choice([1, 2, 80]))]
        rows.append(rng.choice(words))
        if encoding.endswith(("-le", "-be")):  # With no mark, the first character has to tell.
            rows.insert(0, rng.choice(["agent;n;kind", "é", "{}"]))
        content = Content("x", ["\n".join(rows).encode(encoding)], Tally())
        assert [line.decode() for _, line in content.lines()] == rows


def test_any_bytes_are_read_in_the_first_charset_that_fits() -> None:
    rng = random.Random(1)
    for _ in range(1000):
        assert transcoded("".join(map(chr, rng.sample(range(0x3000), 5))).encode()) is None
        western = "".join(rng.choices("…“”€éÃ©ÿþ a", k=5)) + "é"
        assert transcoded(western.encode("cp1252")) == western.encode()
    assert transcoded(b"zo\xeb \x81") == "zoë \x81".encode()


def test_each_line_of_a_long_joined_file_has_its_own_encoding(tmp_path: Path) -> None:
    row = "1770000000,zoë,heartbeat\n"
    plain = b"time,agent,kind\n" + (b" " * 1023 + b"\n") * (CHUNK_BYTES // 1024)
    actions, tally = read_bytes(tmp_path, plain + row.encode("cp1252") + row.encode())
    assert [action.agent for action in actions] == ["zoë", "zoë"]
    assert [(p.line, "Windows-1252" in p.reason) for p in tally.warnings] == [(258, True)]


@pytest.mark.parametrize("first", [b'{"a": "\xe2\x80\x9d\xe2\x80', b"\0" * 5000 + b"{"])
def test_a_damaged_first_line_does_not_decide_the_encoding(tmp_path: Path, first: bytes) -> None:
    good = '\n{"time": 1770000000, "agent": "zoë", "kind": "heartbeat"}'.encode()
    actions, tally = read_bytes(tmp_path, first + good)
    assert [action.agent for action in actions] == ["zoë"]
    assert [problem.line for problem in tally.refusals] == [1]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_a_mark_decides_even_before_half_a_character(encoding: str) -> None:
    data = "a\ud83d b\nzoë".encode(encoding, "surrogatepass")
    lines = Content("x", [data], Tally()).lines()
    assert [line.decode() for _, line in lines] == ["a\ufffd b", "zoë"]
