import gzip
from pathlib import Path

import pytest

from fleetpulse.schemas.settings import Settings
from tests.support.reading import read_bytes

LINE = b'{"time": 1770000000, "agent": "a", "kind": "heartbeat"}\n'


def test_a_bomb_is_refused_before_any_of_it_is_parsed(tmp_path: Path) -> None:
    _, tally = read_bytes(tmp_path, gzip.compress(LINE) + gzip.compress(b"{}\n" * 2**20) * 1000)
    [problem] = tally.unreadable
    assert "max_gzip_ratio" in problem.reason
    assert (tally.read, tally.warnings) == (0, [])


@pytest.mark.parametrize("setting", ["max_gzip_ratio", "max_gzip_mib"])
def test_the_limits_are_settings(tmp_path: Path, setting: str) -> None:
    data = gzip.compress(LINE + b" " * 2**21)
    assert len(read_bytes(tmp_path, data)[0]) == 1
    _, tally = read_bytes(tmp_path, data, settings=Settings(**{setting: 1}))
    assert setting in tally.unreadable[0].reason


def test_a_wrong_checksum_loses_its_member_and_trailing_junk_nothing(tmp_path: Path) -> None:
    good = gzip.compress(LINE)
    for data in (good + good[:-8] + bytes(4) + good[-4:], good + b"junk"):
        actions, tally = read_bytes(tmp_path, data)
        assert len(actions) == 1
        assert [problem.reason for problem in tally.unreadable] == ["its gzip data is damaged"]
