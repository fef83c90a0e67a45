from rich.cells import cell_len
from rich.text import Text

from fleetpulse.streams.reports.terminal import Column, table


def lines(names: list[str], width: int) -> list[str]:
    column = Column("errored", [Text(str(n)) for n in range(len(names))], "err")
    return [line.plain for line in table("agent", names, [column], width)]


def test_long_names_lose_their_start() -> None:
    assert lines(["plugin:review:security", "plugin:review:speed-check"], 22) == [
        "agent              err",
        "...:security         0",
        "...:speed-check      1",
    ]


def test_names_that_would_look_alike_are_written_out() -> None:
    names = [f"{side}-of-a-very-long-pipeline" for side in ("head", "tail")]
    assert lines(names, 20)[1::2] == names


def test_wide_characters_keep_the_columns_straight() -> None:
    assert {cell_len(line) for line in lines(["名前" * 20, "b"], 30)} == {30}
