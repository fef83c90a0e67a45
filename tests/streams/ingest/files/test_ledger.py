from pathlib import Path

from fleetpulse.schemas.actions import Dispatch, Status
from tests.support.reading import read_bytes

DAY = 1_793_664_000_000
LEDGER = rf"""# Agent fitness

Rows go a | b, like this:

```
| 2026-01-01 | s | example | a | m | x | 1 | 2 | clean | |
```

| Date | Session | Call | Agent | Model | Task | Tools | ms | Outcome | Notes |
|:--|--|--|--|--|--|--:|--:|--|--|
| 2026-11-03 | s1 | `t1` | zoë | opus | a \| b | 4 | 45,210 | **Clean** | MARKER | more |
| 2026-11-03 | s1 | t2 | zoë | opus | slipped | 4 | clean | MARKER |
| 2026-11-03 | s1 | t3 |

2026-11-03 | - | - | zoë | n/a | {"x" * 80}MARKER | ? | — | ⛔ blocked |

| Reviewed | By |
|---|---|
| 2026-11-04 | me |
""".encode()


def test_rows_become_dispatches_and_their_agents_end_idle(tmp_path: Path) -> None:
    [first, second, last], tally = read_bytes(tmp_path, LEDGER)
    zoe = {"time": DAY, "agent": "zoë"}
    assert first == Dispatch(
        id="t1", session="s1", model="opus", task="a | b", duration_ms=45210, outcome="clean", **zoe
    )
    assert second == Dispatch(id=second.id, task="x" * 80, outcome="blocked", **zoe)
    assert last == Status(id=f"{second.id}:idle", state="idle", **zoe)
    assert [problem.line for problem in tally.refusals] == [12, 13]


def test_a_row_without_an_id_has_the_same_one_wherever_it_stands(tmp_path: Path) -> None:
    ids = [read_bytes(tmp_path, start + LEDGER)[0][1].id for start in (b"", b"More prose.\n")]
    assert ids[0] == ids[1] is not None


def test_notes_go_nowhere_even_from_a_broken_row(tmp_path: Path) -> None:
    assert "marker" not in repr(read_bytes(tmp_path, LEDGER)).lower()
