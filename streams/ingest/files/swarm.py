"""SWARM event logs: each interaction that was scored, credited to its initiator."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.ingest.files.buffer import ActionBuffer
from fleetpulse.streams.ingest.files.content import Content
from fleetpulse.streams.ingest.files.idle import with_final_idle
from fleetpulse.streams.ingest.files.json_records import json_records, looks_like_json
from fleetpulse.streams.ingest.files.reader import Confidence, Reader

_EVENT_TYPE = re.compile(
    rb'"event_type"\s*:\s*"(?:payoff_computed|interaction_\w+|simulation_started|agent_created)"'
)
_OWN_KEY = re.compile(rb'"(?:interaction_id|initiator_id)"\s*:')

_Scalar = bool | float | str | None


class _Score(msgspec.Struct):
    p: _Scalar = None
    accepted: _Scalar = None


class _Payload(_Score):
    payoff_initiator: _Scalar = None
    components: _Score | None = None


class _Kind(msgspec.Struct):
    event_type: str


class _Event(_Kind):
    """Only what is declared is parsed, so an event's other text is never kept."""

    timestamp: _Scalar = None
    event_id: str | int | None = None
    interaction_id: str | int | None = None
    initiator_id: str | int | None = None
    counterparty_id: str | int | None = None
    payload: _Payload = msgspec.field(default_factory=_Payload)


class SwarmReader(Reader):
    name = "swarm"
    title = "a SWARM event log"
    why_no_actions = "no interaction was scored, or SWARM has changed its format"

    @staticmethod
    def confidence(content: Content) -> Confidence:
        if not (_EVENT_TYPE.search(content.sample) and _OWN_KEY.search(content.sample)):
            return Confidence.NONE
        return Confidence.CERTAIN if looks_like_json(content.sample) else Confidence.WEAK

    def read(self, content: Content) -> Iterator[Action]:
        scored: dict[str, tuple[int, _Event]] = {}
        for line, record in json_records(content):
            self.tally.read += 1
            try:
                event = _scoring_event(record)
            except Refused as refusal:
                content.refuse(line, refusal)
                continue
            if event is None:
                self.tally.ignored["no scored interaction"] += 1
                continue
            key = _identity(event)
            if key in scored:
                self.tally.ignored["interaction already counted"] += 1
            # Two kinds of event describe an interaction, and payoff_computed takes precedence.
            if key not in scored or (_has_payoff(event) and not _has_payoff(scored[key][1])):
                scored[key] = line, event

        buffer = ActionBuffer(content, self.settings, self.tenant)
        for key, (line, event) in scored.items():
            buffer.add(line, _interaction(key, event))
        yield from with_final_idle(buffer.close())


def _scoring_event(record: bytes) -> _Event | None:
    try:
        kind = msgspec.json.decode(record, type=_Kind).event_type.lower()
        if kind not in ("payoff_computed", "interaction_completed"):
            return None
        event = msgspec.json.decode(record, type=_Event)
    except RecursionError:
        raise Refused("undecodable", "it is nested too deeply") from None
    except ValueError as error:
        raise Refused("undecodable", f"not a SWARM event: {error}") from None
    event.event_type = kind
    # In a simulation, a completion has no p and is followed by the payoff. Bridges give it one.
    return event if _has_payoff(event) or event.payload.p is not None else None


def _has_payoff(event: _Event) -> bool:
    return event.event_type == "payoff_computed"


def _identity(event: _Event) -> str:
    given = event.event_id if event.interaction_id in (None, "") else event.interaction_id
    return xxh3_64_hexdigest(msgspec.json.encode(event)) if given in (None, "") else str(given)


def _interaction(key: str, event: _Event) -> dict[str, Any]:
    score = event.payload.components or event.payload
    return {
        "kind": "interaction",
        "id": key,
        "time": event.timestamp,
        "agent": event.initiator_id,
        "counterparty": event.counterparty_id,
        "p": score.p,
        "accepted": score.accepted,
        "payoff": event.payload.payoff_initiator,
    }
