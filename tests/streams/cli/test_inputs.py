import json
from pathlib import Path

import pytest

from fleetpulse.streams.cli.main import run

Capture = pytest.CaptureFixture[str]


def write(folder: Path, *rows: str) -> str:
    (folder / "log.csv").write_text("\n".join(rows))
    return str(folder / "log.csv")


@pytest.mark.parametrize("command", [["score"], ["report"], ["explain", "a"]])
def test_the_flags_that_a_message_names_settle_the_file(
    tmp_path: Path, capsys: Capture, command: list[str]
) -> None:
    log = write(tmp_path, "time;agent;kind;predicted;observed", "03/04/2026;a;prediction;1;1,234")
    arguments = [*command, log]
    for flag in ("--date-order dmy", "--decimal-mark comma"):
        assert run(arguments) == 1
        assert flag in capsys.readouterr().err
        arguments += flag.split()
    assert run(arguments) == 0


@pytest.mark.parametrize(("order", "day"), [("dmy", "2026-04-03"), ("MDY", "2026-03-04")])
def test_the_flag_beats_the_setting(tmp_path: Path, capsys: Capture, order: str, day: str) -> None:
    log = write(tmp_path, "time,agent,kind", "03/04/2026,a,heartbeat")
    assert run(["score", log, "--json", "--set", "date_order=dmy", "--date-order", order]) == 0
    assert json.loads(capsys.readouterr().out)["at"].startswith(day)


@pytest.mark.parametrize("command", ["score", "report"])
def test_caps_that_were_reached_are_reported(tmp_path: Path, capsys: Capture, command: str) -> None:
    rows = ["1,a,task,green,x", "2,a,task,green,y", "3,b,task,green,x"]
    log = write(tmp_path, "time,agent,kind,verdict,task_type", *rows)
    assert run([command, log, "--set", "max_agents=1", "--set", "max_task_types=1"]) == 0
    err = capsys.readouterr().err
    assert "warning: the max_task_types setting was reached" in err
    assert "refused: 1 action" in err


@pytest.mark.parametrize("flags", [["--agent", "a"], ["--date-order", "dmy"], ["a.jsonl"]])
def test_reading_the_topic_takes_nothing_that_is_about_files(flags, capsys):
    assert run(["score", "--from-topic", *flags]) == 2
    assert "--from-topic takes no FILE" in capsys.readouterr().err
