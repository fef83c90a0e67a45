import json
from pathlib import Path

import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.replay import replay
from tests.support.reading import read, read_bytes

LOGS = Path(__file__).parents[3] / "fixtures" / "swarm"


def event(kind: str, interaction: str, **payload: object) -> bytes:
    line = {"event_type": kind, "interaction_id": interaction, "timestamp": "2026-11-03T09:15:00"}
    parties = {"initiator_id": "a", "counterparty_id": "b"}
    return json.dumps({**line, **parties, "payload": {**payload, "text": "MARKER"}}).encode()


@pytest.mark.parametrize("name", ["selective", "all_accepted"])
def test_the_librarys_logs_give_its_figures(name: str) -> None:
    actions, tally = read(LOGS / f"{name}.events.jsonl")
    expected = json.loads((LOGS / f"{name}.metrics.json").read_text())
    card = replay(actions * 2, Settings()).tenants["default"]["swarm"]
    assert {key: card[key] for key in expected} == pytest.approx(expected, abs=1e-6)
    assert not tally.refused


def test_an_interaction_counts_once_whichever_events_tell_of_it(tmp_path: Path) -> None:
    lines = [
        event("interaction_proposed", "i1", p=0.5),
        event("interaction_completed", "i1", p=0.9, accepted=True),
        event("payoff_computed", "i1", payoff_initiator=2, components={"p": 0.9, "accepted": True}),
        event("interaction_completed", "i2", p=0.2, accepted=False),
        event("interaction_completed", "i2", p=0.2, accepted=False),
        event("interaction_completed", "i3", p=7, accepted=False),
        b'{"event_type": "payoff_computed", "MARKER',
    ]
    [*scored, last], tally = found = read_bytes(tmp_path, b"\n".join(lines))
    assert [(a.id, a.agent, a.counterparty, a.p, a.accepted, a.payoff) for a in scored] == [
        ("i1", "a", "b", 0.9, True, 2),
        ("i2", "a", "b", 0.2, False, None),
    ]
    assert (last.id, last.state) == ("i2:idle", "idle")
    assert sorted(problem.line for problem in tally.refusals) == [6, 7]
    assert tally.read == tally.mapped + tally.ignored.total() + 2 == 7
    assert "MARKER" not in repr(found)
