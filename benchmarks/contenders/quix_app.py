"""A Quix Streams app with its defaults: one stateful function, which gets and sets state.

The store holds bytes, so the agent is decoded and encoded for every event. Its ids are kept apart
as packed hashes, which are searched as they are and never decoded or sorted.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

from msgspec import msgpack
from quixstreams import Application
from xxhash import xxh3_64_digest

from benchmarks.whole_agent import WholeAgent
from fleetpulse.schemas.actions import AgentAction, Dispatch
from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.encoding import encode_transition
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.agent import AgentState, step
from fleetpulse.scorers.core.ids import DISPATCH_DAYS, RECENT_IDS

_HASH, _DAY = 8, 2  # bytes
_AGENT, _RECENT, _DISPATCHES = b"agent", b"recent", b"dispatches"
_encode, _decode = msgpack.Encoder().encode, msgpack.Decoder(AgentState).decode


def main(broker: str, group: str, actions: str, transitions: str) -> None:
    decode, settings = ActionDecoder().decode, ScoringSettings()
    records, w = 0, {}

    def score(value: bytes, state: Any) -> list[bytes]:
        nonlocal records
        records += 1
        if not value.startswith(b"{"):
            _seed(WholeAgent.from_bytes(value), state)
            return []
        now = time.time_ns() // 1_000_000
        action = decode(value, now)
        assert isinstance(action, AgentAction)
        if not _admit(action, now // DAY_MS, state):
            return []
        stored = state.get_bytes(_AGENT)
        agent = _decode(stored) if stored else AgentState(tenant=action.tenant, agent=action.agent)
        raised = step(agent, action, settings)
        state.set_bytes(_AGENT, _encode(agent))
        w[action.tenant, action.agent] = agent.w and agent.w.score
        return [encode_transition(each) for each in raised]

    app = Application(
        broker, consumer_group=group, auto_offset_reset="earliest", loglevel="WARNING"
    )
    frame = app.dataframe(app.topic(actions, value_deserializer="bytes"))
    frame = frame.apply(score, stateful=True, expand=True)
    frame.to_topic(app.topic(transitions, value_serializer="bytes"))
    app.run()
    by_key = {"/".join(name): score for name, score in w.items()}
    Path("tally.json").write_text(json.dumps({"records": records, "w": by_key}))


def _admit(action: AgentAction, today: int, state: Any) -> bool:
    """Remember the id, and return False for a repeat."""
    if action.id is None:
        return True
    hashed = xxh3_64_digest(action.id.encode())
    recent, dispatches = state.get_bytes(_RECENT, b""), state.get_bytes(_DISPATCHES, b"")
    if hashed in recent or hashed in dispatches:
        return False
    if type(action) is Dispatch:
        while dispatches and int.from_bytes(dispatches[:_DAY]) < today - DISPATCH_DAYS:
            dispatches = dispatches[_DAY + _HASH :]
        state.set_bytes(_DISPATCHES, dispatches + today.to_bytes(_DAY) + hashed)
    else:
        state.set_bytes(_RECENT, recent[-_HASH * (RECENT_IDS - 1) :] + hashed)
    return True


def _seed(agent: WholeAgent, state: Any) -> None:
    """Store a seeded agent. Its old ids never come again, so only their number matters."""
    (recent, dispatches), pages = agent.stored_ids()
    held = {"r": recent.filling, "d": dispatches.filling}
    for name, page in pages.items():
        held[name[0]] += page
    day = dispatches.epoch.to_bytes(_DAY)
    dated = (day + held["d"][at : at + _HASH] for at in range(0, len(held["d"]), _HASH))
    state.set_bytes(_AGENT, _encode(agent.state))
    state.set_bytes(_RECENT, held["r"][-_HASH * RECENT_IDS :])
    state.set_bytes(_DISPATCHES, b"".join(dated))


if __name__ == "__main__":
    main(*sys.argv[1:])
