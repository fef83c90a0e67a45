import os
import subprocess
import sys
from pathlib import Path

import click
import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.cli.options import with_settings

ACTION = '{"time": 1770000000, "agent": "名前", "kind": "heartbeat"}\n'.encode()
SCORE_STDIN = ["-m", "fleetpulse.streams", "score", "-"]


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["scor"], 2, "did you mean score?"),
        (["score"], 2, "FILE"),
        (["score", "x", "--jsn"], 2, "--json"),
        (["score", "x", "--days", "91"], 2, "--days"),
        (["score", "x", "--at", "noon"], 2, "--at"),
        (["score", "x", "--fail-under", "nan"], 2, "--fail-under"),
        (["score", "x", "--tenant", " "], 2, "--tenant"),
        (["score", "x", "--set", "w_low"], 2, "NAME=VALUE"),
        (["score", "x", "--set", "w_lwo=1"], 2, "w_low"),
        (["score", "x", "--silence-seconds", "-1"], 2, "silence_seconds"),
        (["score", "no\nsuch"], 1, r"no\nsuch"),
    ],
)
def test_a_mistake_gets_one_line(
    args: list[str], status: int, words: str, capsys: pytest.CaptureFixture[str]
) -> None:
    assert run(args) == status
    out, err = capsys.readouterr()
    [sentence] = err.splitlines()
    assert words in sentence
    assert not out


def test_version(capsys: pytest.CaptureFixture[str]) -> None:
    assert run(["--version"]) == 0
    assert capsys.readouterr().out.startswith("fleetpulse 0.")


def test_ctrl_c_is_quiet(
    monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    def interrupt(*args: object) -> None:
        raise KeyboardInterrupt

    monkeypatch.setattr("fleetpulse.streams.cli.inputs.find_sources", interrupt)
    assert run(["score", "x"]) == 130
    assert capsys.readouterr() == ("", "")


def test_only_the_flags_given_beat_the_file(tmp_path: Path) -> None:
    @click.command()
    @with_settings("port", "prefix", "no_auth")
    def probe(settings: Settings) -> Settings:
        return settings

    (tmp_path / "f.toml").write_text('port = 1\nprefix = "filed"\nno_auth = true\n')
    args = ["--config", str(tmp_path / "f.toml"), "--port", "2", "--set", "w-low=0.4"]
    expected = Settings(port=2, prefix="filed", no_auth=True, w_low=0.4)
    assert probe.main(args, standalone_mode=False) == expected


def test_score_needs_neither_kafka_nor_a_utf8_terminal() -> None:
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *SCORE_STDIN],
        input=ACTION,
        capture_output=True,
        env={**os.environ, "PYTHONIOENCODING": "ascii"},
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "click" in imported
    assert not imported & {"faust", "kafka", "aiokafka"}
    assert rb"\u540d\u524d" in done.stdout


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(flags: list[str]) -> None:
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, *SCORE_STDIN, *flags]
    done = subprocess.run(command, input=ACTION, stdout=writer, stderr=subprocess.PIPE, check=True)
    os.close(writer)
    assert done.stderr.splitlines()[-1].startswith(b"Read 1 record")
