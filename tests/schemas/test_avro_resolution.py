"""Confluent-framed actions whose writer has its own version of the schema."""

import json
from datetime import UTC, datetime

import avro.schema
import pytest

from fleetpulse.schemas.actions import Task
from fleetpulse.schemas.catalog import ACTION, TRANSITION
from fleetpulse.schemas.decoding import MAX_CACHED_SCHEMAS, ActionDecoder
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.refusal import Refused
from tests.schemas.samples import NOW, random_actions, reference_write

HEADER = b"\x00\x00\x00\x00\x07"
TASK = Task(time=NOW, agent="builder", verdict="green")


def with_last_field(type_):
    schema = json.loads(ACTION.text)
    schema["fields"].append({"name": "extra", "type": type_})
    return ActionDecoder(lambda _: json.dumps(schema))


def test_a_newer_writer_gives_the_same_actions():
    decoder = with_last_field("string")
    for action in random_actions(seed=4, each=3):
        value = encode_action(action, "confluent", 7) + b"\x04hi"
        assert repr(decoder.decode(value, NOW)) == repr(action)


def test_a_default_that_does_not_fit_its_type_is_tolerated():
    text = ACTION.text.replace('"default": null', '"default": 5')
    assert text != ACTION.text
    assert ActionDecoder(lambda _: text).decode(encode_action(TASK, "confluent", 7), NOW) == TASK


def test_a_writer_with_only_the_fields_that_it_needs():
    verdict = {"type": "enum", "name": "Verdict", "symbols": ["blocked", "green"]}
    task = {"type": "record", "name": "Task", "fields": [{"name": "verdict", "type": verdict}]}
    fields = [{"name": "payload", "type": task}, {"name": "agent", "type": "string"}]
    text = json.dumps({"type": "record", "name": "fleetpulse.Action", "fields": fields})
    datum = {"payload": {"verdict": "green"}, "agent": "builder"}
    value = HEADER + reference_write(avro.schema.parse(text), datum)
    assert ActionDecoder(lambda _: text).decode(value, NOW) == TASK


def test_microseconds_are_noticed_though_the_fingerprint_is_ours():
    text = ACTION.text.replace("timestamp-millis", "timestamp-micros")
    time = datetime(2026, 11, 3, 9, 15, 0, 999, UTC)
    datum = {"time": time, "tenant": "default", "agent": "builder", "payload": {}}
    value = HEADER + reference_write(avro.schema.parse(text), datum)
    assert ActionDecoder(lambda _: text).decode(value, NOW).time == NOW


@pytest.mark.parametrize(
    ("type_", "tail"),
    [
        ("string", b"\x04h"),
        ("string", b"\x04hi!"),
        ("string", b"\x01"),
        ({"type": "array", "items": "null"}, b"\xfe\xff\x7f\x00"),
    ],
)
def test_damage_in_a_field_that_we_skip(type_, tail):
    with pytest.raises(Refused) as caught:
        with_last_field(type_).decode(encode_action(TASK, "confluent", 7) + tail, NOW)
    assert caught.value.code == "undecodable"


def test_an_endless_number_is_named():
    with pytest.raises(Refused, match="a number has no end"):
        with_last_field("long").decode(encode_action(TASK, "confluent", 7)[:5] + b"\xff" * 20, NOW)


def test_a_symbol_that_we_lack_is_named():
    decoder = ActionDecoder(lambda _: ACTION.text.replace('"green"', '"teal"'))
    with pytest.raises(Refused, match="teal"):
        decoder.decode(encode_action(TASK, "confluent", 7), NOW)


@pytest.mark.parametrize(
    "text", ['syntax = "proto3";', '"string"', "[" * 5000, TRANSITION.text], ids=len
)
def test_a_schema_of_something_else(text):
    with pytest.raises(Refused) as caught:
        ActionDecoder(lambda _: text).decode(encode_action(TASK, "confluent", 7), NOW)
    assert caught.value.code == "unknown_schema"


def test_a_failed_lookup_passes_through_and_only_success_is_kept():
    answers = [ACTION.text, ConnectionError("the registry is away")]

    def lookup(schema_id):
        assert schema_id == 7
        if isinstance(answer := answers.pop(), Exception):
            raise answer
        return answer

    decoder, value = ActionDecoder(lookup), encode_action(TASK, "confluent", 7)
    with pytest.raises(ConnectionError):
        decoder.decode(value, NOW)
    assert decoder.decode(value, NOW) == decoder.decode(value, NOW) == TASK


def test_the_cache_of_schemas_is_bounded():
    asked = []
    decoder = ActionDecoder(lambda schema_id: asked.append(schema_id) or '"string"')
    for schema_id in [*range(MAX_CACHED_SCHEMAS + 1), 0]:
        with pytest.raises(Refused):
            decoder.decode(encode_action(TASK, "confluent", schema_id), NOW)
    assert asked.count(0) == 2
