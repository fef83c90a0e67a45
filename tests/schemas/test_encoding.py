import json
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import asdict, replace

from fleetpulse.schemas.actions import AgentAction, Heartbeat, Need
from fleetpulse.schemas.catalog import ACTION, DEAD_LETTER, TRANSITION
from fleetpulse.schemas.encoding import (
    dead_letter_to_json,
    decode_dead_letter,
    decode_transition,
    encode_action,
    encode_dead_letter,
    encode_transition,
    transition_to_json,
)
from fleetpulse.schemas.events import DeadLetter, Transition
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.times import MAX_TIME_MS
from tests.schemas.samples import NOW, random_actions, reference_read, reference_write

BARE = Transition(id="a1", time=NOW, type="w.low", tenant="acme", summary="W is low")
FULL = replace(
    BARE, agent="審査", from_="ok", to="low", value=0.4, emitted=NOW + 412, details={"n": [1, None]}
)
LETTER = DeadLetter(
    time=NOW,
    topic="fleetpulse.actions",
    partition=3,
    offset=2**40,
    code="undecodable",
    reason="not valid JSON",
    key=None,
    value=bytes(range(256)),
)
each_format = pytest.mark.parametrize("format", ["avro", "confluent", "json"])


def moment(time_ms):
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time_ms)


def test_the_avro_library_reads_our_actions():
    for action in random_actions(seed=5, each=5):
        payload = asdict(action)
        envelope = {name: payload.pop(name, None) for name in AgentAction.__struct_fields__}
        expected = envelope | {"time": moment(action.time), "payload": payload}
        assert reference_read(ACTION.parsed, encode_action(action)[10:]) == expected


def test_the_avro_library_writes_the_same_bytes_for_our_events():
    fields = transition_to_json(FULL) | {"time": moment(NOW), "emitted": moment(NOW + 412)}
    body = reference_write(TRANSITION.parsed, fields | {"details": '{"n":[1,null]}'})
    assert encode_transition(FULL) == b"\xc3\x01" + TRANSITION.fingerprint + body
    body = reference_write(DEAD_LETTER.parsed, asdict(LETTER) | {"time": moment(NOW)})
    assert encode_dead_letter(LETTER, "confluent", 258) == b"\x00\x00\x00\x01\x02" + body


@each_format
def test_events_round_trip(format):
    for transition in (BARE, FULL, replace(BARE, time=5)):
        assert decode_transition(encode_transition(transition, format, 1)) == transition
    for letter in (LETTER, replace(LETTER, key=b"", value=None, truncated=True)):
        assert decode_dead_letter(encode_dead_letter(letter, format, 1)) == letter


@each_format
def test_a_dead_letter_outlives_an_absurd_timestamp(format):
    value = encode_dead_letter(replace(LETTER, time=2**62), format, 1)
    assert decode_dead_letter(value).time == MAX_TIME_MS


@pytest.mark.parametrize("field", ["partition", "offset"])
@pytest.mark.parametrize("number", [2**63, -(2**63) - 1])
def test_json_cannot_give_a_dead_letter_a_number_that_avro_cannot_hold(field, number):
    with pytest.raises(Refused, match=field):
        decode_dead_letter(json.dumps(dead_letter_to_json(LETTER) | {field: number}).encode())


def test_json_forms():
    assert json.dumps(transition_to_json(BARE)) == (
        '{"id": "a1", "time": "2026-11-03T09:15:00.000Z", "type": "w.low", "tenant": "acme", '
        '"agent": null, "from": null, "to": null, "value": null, "trigger": null, '
        '"resolves": null, "summary": "W is low", "details": {}}'
    )
    assert transition_to_json(FULL)["emitted"] == "2026-11-03T09:15:00.412Z"
    assert dead_letter_to_json(replace(LETTER, value=b"\xff\x00"))["value"] == "/wA="


@each_format
def test_what_is_not_a_transition_is_refused(format):
    whole = encode_transition(FULL, format, 1)
    others = [encode_dead_letter(LETTER, format, 1), b"[]", b'{"a":' * 9999, b'{"time": "\xff"}']
    for value in (*others, *(whole[:end] for end in range(len(whole)))):
        with pytest.raises(Refused):
            decode_transition(value)


def test_confluent_framing_needs_an_id():
    with pytest.raises(ValueError, match="schema's id"):
        encode_transition(BARE, "confluent")


def test_keys():
    assert action_key(Heartbeat(time=0, tenant="acme", agent="é")) == "acme/é".encode()
    assert action_key(Need(time=0, tenant="acme", task_type="review")) == b"acme/"
