import json
from pathlib import Path
from typing import Any

import pytest

from fleetpulse.streams.cli.main import run
from tests.support.transcripts import SAMPLES, call, jsonl

Capture = pytest.CaptureFixture[str]
NOON = 1_772_366_400  # 2026-03-01T12:00:00Z


def dispatches(agent: str, outcome: str, count: int, start: int = NOON) -> list[dict[str, Any]]:
    fields = {"kind": "dispatch", "agent": agent, "outcome": outcome, "task": "Ship it"}
    return [{"id": f"{outcome}{n}", "time": start + n, **fields} for n in range(count)]


def write(folder: Path, *records: dict[str, Any], tail: bytes = b"") -> str:
    (folder / "log.jsonl").write_bytes(jsonl(*records) + tail)
    return str(folder / "log.jsonl")


def test_json_accounts_for_every_line(tmp_path: Path, capsys: Capture) -> None:
    records = dispatches("a", "clean", 5)
    log = write(tmp_path, *records, records[0], tail=b"oops\n")
    assert run(["score", log, "--json", "--at", str(NOON + 2), "--tenant", "acme"]) == 0
    out, err = capsys.readouterr()
    card = json.loads(out)
    counts = {"read": 7, "scored": 3, "duplicates": 1, "rejected": 1, "later": 2}
    assert counts.items() <= card["input"].items()
    assert card["at"] == "2026-03-01T12:00:02.000Z"
    assert card["tenants"]["acme"]["agents"]["a"]["calibration"]["clean"] == 3
    assert f"{log}:7: not valid JSON" in err


def test_the_table_puts_the_worst_first_with_its_evidence(tmp_path: Path, capsys: Capture) -> None:
    records = dispatches("able", "clean", 12) + dispatches("stuck", "blocked", 12)
    assert run(["score", write(tmp_path, *records, *dispatches("crashy", "errored", 2))]) == 0
    out = capsys.readouterr().out
    header, *rows = next(b for b in out.split("\n\n") if b.startswith("agent")).splitlines()
    assert "partial" not in header
    assert [row.split()[0] for row in rows] == ["stuck", "crashy", "able"]
    assert rows[1].split()[1:5] == ["-"] * 4
    assert rows[2].split()[2:5] == ["12/12", "100%", "76-100%"]
    assert "was blocked 12 times in 7 days" in out
    assert "12x stuck: Ship it" in out
    assert "stuck's W fell" in out


def test_names_stay_text_and_whole_when_piped(tmp_path: Path, capsys: Capture) -> None:
    records = dispatches("[red]" + "long" * 40, "blocked", 1)
    records[0]["task"] = "\x1b[2J\u202e"
    run(["score", write(tmp_path, *records)])
    out = capsys.readouterr().out
    assert "\n[red]" + "long" * 40 in out
    assert r"\x1b[2J\u202e" in out
    assert "\x1b" not in out


def test_days_narrows_calibration(tmp_path: Path, capsys: Capture) -> None:
    old = dispatches("a", "blocked", 3, start=NOON - 5 * 86_400)
    run(["score", write(tmp_path, *old, *dispatches("a", "clean", 1)), "--json", "--days", "2"])
    agent = json.loads(capsys.readouterr().out)["tenants"]["default"]["agents"]["a"]
    assert agent["calibration"]["total"] == 1


@pytest.mark.parametrize(("blocks", "status"), [(9, 0), (10, 3)])
def test_fail_under_ignores_a_provisional_w(tmp_path: Path, blocks: int, status: int) -> None:
    log = write(tmp_path, *dispatches("a", "blocked", blocks))
    assert run(["score", log, "--fail-under", "0.5"]) == status


def test_strict_fails_on_one_refused_line(tmp_path: Path) -> None:
    log = write(tmp_path, *dispatches("a", "clean", 1), tail=b"{}\n")
    assert (run(["score", log]), run(["score", log, "--strict"])) == (0, 1)


def test_actions_over_a_cap_are_rejected(tmp_path: Path, capsys: Capture) -> None:
    log = write(tmp_path, *dispatches("a", "clean", 1), *dispatches("b", "clean", 2))
    assert run(["score", log, "--json", "--strict", "--set", "max_agents=1"]) == 1
    assert json.loads(capsys.readouterr().out)["input"]["rejected"] == 2


def test_a_transcript_that_yields_nothing_says_so(tmp_path: Path, capsys: Capture) -> None:
    assert run(["score", write(tmp_path, call("t1") | {"type": "reply"})]) == 1
    out, err = capsys.readouterr()
    assert not out
    assert (
        f"warning: {tmp_path}/log.jsonl read as Claude Code transcripts but gave no action" in err
    )


def test_the_sample_transcripts(capsys: Capture) -> None:
    assert run(["score", str(SAMPLES), "--json", "--strict"]) == 0
    card = json.loads(capsys.readouterr().out)
    assert card["tenants"]["default"]["dispatches"]["total"] == 15
    assert not [each for each in card["transitions"] if each["type"] == "agent.dormant"]


def test_the_table_marks_an_agent_that_is_declining(tmp_path: Path, capsys: Capture) -> None:
    slipping = dispatches("b", "clean", 300) + dispatches("b", "partial", 15, start=NOON + 300)
    run(["score", write(tmp_path, *dispatches("a", "partial", 1), *slipping)])
    table = next(b for b in capsys.readouterr().out.split("\n\n") if b.startswith("agent"))
    assert [("declining" in row, row[0]) for row in table.splitlines()[1:]] == [
        (True, "b"),
        (False, "a"),
    ]
