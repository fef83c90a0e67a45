import os
from pathlib import Path

import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from tests.support.reading import read
from tests.support.transcripts import call, jsonl, result

ACTION = '{"id": "h", "time": 1770000000, "agent": "a", "kind": "heartbeat"}\n'


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude" / "s.jsonl").write_bytes(jsonl(call("t1"), result("t1", "Ok")))
    (tmp_path / "run[1].jsonl").write_text(ACTION)
    (tmp_path / "README.md").write_text(f"# Logs\n\nLike this:\n\n```\n{ACTION}```\n")
    (tmp_path / "picture.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0" + bytes(range(256)))
    os.mkfifo(tmp_path / "pipe")
    return tmp_path


def test_a_folder_gives_its_logs_and_passes_over_the_rest(folder: Path) -> None:
    actions, tally = read(folder, settings=Settings(sub_agents_only=True))
    assert [action.id for action in actions] == ["h", "t1"]
    assert [Path(name).name for name in tally.skipped] == ["README.md", "picture.png"]
    assert not tally.refused


def test_a_file_is_read_once_however_it_is_reached(folder: Path) -> None:
    actions, _ = read(folder / "*.jsonl", folder / "run[1].jsonl", folder / ".claude/../*.jsonl")
    assert len(actions) == 1


def test_a_named_file_in_no_format_is_a_problem(folder: Path) -> None:
    actions, tally = read(folder / "picture.png", folder / "run[1].jsonl")
    assert len(actions) == 1
    assert "no known format" in tally.unreadable[0].reason


def test_format_overrides_what_a_named_file_looks_like(folder: Path) -> None:
    _, tally = read(folder / ".claude" / "s.jsonl", format_name="actions")
    assert tally.refused == {"missing_field": 2}


def test_format_picks_its_own_files_from_a_folder(folder: Path) -> None:
    _, tally = read(folder, format_name="claude-code")
    assert tally.files == {"claude-code": 1}


def test_a_name_that_matches_nothing_is_a_failure(folder: Path) -> None:
    with pytest.raises(Failure, match=r"\*\.csv"):
        read(folder / "*.csv")
