import json
import random

import pytest
from msgspec.structs import replace

from fleetpulse.schemas import decoding
from fleetpulse.schemas.actions import Decision, Heartbeat, MemoryWrite, Task
from fleetpulse.schemas.catalog import ACTION, CatalogEntry
from fleetpulse.schemas.decoding import ActionDecoder, decode_json_action
from fleetpulse.schemas.encoding import action_to_json, encode_action
from fleetpulse.schemas.refusal import CODES, Refused
from fleetpulse.schemas.validation import action_from_mapping
from tests.schemas.samples import NOW, random_actions

FORMATS = ("avro", "confluent", "json")
FIRST = CatalogEntry("action-1")
BEAT = Heartbeat(time=NOW, agent="builder")
AVRO = encode_action(BEAT)
NO_LABELS = bytes(5)  # run, trace, instance, version and attended, which version 1 lacks
NO_RULES = encode_action(MemoryWrite(time=NOW, agent="builder"))[:-8]  # up to its array
ODD_VALUES = [
    *(None, "", " ", " a ", "\x1fa", "e\u0301", "\ud800", "x" * 201, "GREEN", "1", "true"),
    *(True, 0, -1, 3.0, 0.5, 2**31, 2**64, 1e101, 10**400, float("nan"), NOW * 2),
    *([], [" a"], ["Gap"], [None], {}, {" a": "high"}, {"old": True}, {"new": 1}, {"intent": 1}),
]

decode = ActionDecoder().decode


def outcome(read, *args, **kwargs):
    try:
        return repr(read(*args, **kwargs))  # unlike ==, this tells 1 from 1.0 and True
    except Refused as refusal:
        return refusal.code, refusal.reason


@pytest.mark.parametrize("format", FORMATS)
def test_every_kind_round_trips_on_the_fast_path(format, monkeypatch):
    monkeypatch.delattr(decoding, "action_from_mapping")
    for action in random_actions(seed=1, each=20):
        decoded = decode(encode_action(action, format, schema_id=7), NOW)
        assert type(decoded) is type(action)
        assert repr(decoded) == repr(action)


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_the_fast_path_agrees_with_the_forgiving_one(separators):
    rng = random.Random(2)
    for action in random_actions(seed=2, each=2):
        for field in ("kind", *action.__struct_fields__):
            for odd in ODD_VALUES:
                data = action_to_json(action) | {field: odd}
                context = {"arrival_ms": rng.choice([None, NOW]), "tenant": " acme"}
                fast = outcome(
                    decode_json_action, json.dumps(data, separators=separators).encode(), **context
                )
                assert fast == outcome(action_from_mapping, data, **context), data


@pytest.mark.parametrize("seed", range(10))
def test_many_values_are_decoded_as_each_would_be(seed):
    rng, actions = random.Random(seed), list(random_actions(seed=seed, each=2))
    values = [encode_action(each, "json") for each in actions]
    odd = [AVRO, b'{"kind": "Heartbeat", "agent": " a"}', b'{"kind":"heartbeat","agent":"a"}']
    for value in [*rng.sample(odd, 2), *[b"{", b""][seed:][:1]]:
        values.insert(rng.randrange(len(values)), value)
    arrivals = range(NOW, NOW + len(values))
    each = outcome(lambda: [*map(decode, values, arrivals)])
    assert outcome(ActionDecoder().decode_all, values, arrivals) == each
    assert isinstance(each, str) == (seed > 1)


@pytest.mark.parametrize("blank", [chr(code) for code in range(128) if chr(code).isspace()])
@pytest.mark.parametrize("format", ["json", "avro"])
def test_every_kind_of_blank_is_trimmed_from_a_name(blank, format):
    sent = Heartbeat(time=NOW, agent=f"{blank}bot", run=f"7{blank}")
    assert decode(encode_action(sent, format), NOW) == Heartbeat(time=NOW, agent="bot", run="7")


def test_avro_names_are_cleaned_and_its_times_are_always_milliseconds():
    sent = Task(id="", time=1000, agent=" cafe\u0301", verdict="green")
    assert decode(encode_action(sent), NOW) == Task(time=1000, agent="café", verdict="green")


def test_an_action_without_a_time_takes_its_arrival():
    assert decode(b'{"kind": "heartbeat", "agent": "builder"}', NOW) == BEAT
    assert decode(encode_action(replace(BEAT, time=None)), NOW) == BEAT
    with pytest.raises(Refused, match="outside the years"):
        decode(b'{"kind": "heartbeat", "agent": "builder"}', NOW * 1000)


def test_json_may_start_with_a_byte_order_mark_or_space():
    for start in (b"\xef\xbb\xbf", b"\n "):
        assert decode(start + encode_action(BEAT, "json"), NOW) == BEAT


def test_an_avro_array_may_give_its_size_in_bytes():
    assert decode(NO_RULES + b"\x01\x04\x02a\x00\x00" + NO_LABELS, NOW).rules_broken == ["a"]


def test_64_kib_is_the_limit():
    value = encode_action(BEAT, "json").ljust(65_536)
    assert decode(value, NOW) == BEAT
    assert outcome(decode, value + b" ", NOW)[0] == "too_large"
    assert outcome(decode_json_action, value + b" ")[0] == "too_large"


BAD_VALUES = {
    "no value": (None, "undecodable"),
    "not valid JSON": (b"hello", "undecodable"),
    "must be a JSON object": (b"[1]", "undecodable"),
    "nested too deeply": (b'{"x":' + b"[" * 60_000, "undecodable"),
    "number is too long": (b'{"time":' + b"1" * 9000 + b"}", "undecodable"),
    "is not UTF-8": (b'{"kind":"journal","agent":"a","x":"\xff"}', "undecodable"),
    "Confluent header": (b"\x00\x01", "undecodable"),
    "single-object header": (AVRO[:6], "undecodable"),
    "fingerprint is 0000": (AVRO[:2] + bytes(8) + AVRO[10:], "unknown_schema"),
    "bytes follow": (AVRO + b"\x00", "undecodable"),
    "does not exist": (AVRO[:-1] + b"\x7e", "undecodable"),
    "length is negative": (AVRO[:10] + b"\x02\x01", "undecodable"),
    "has no end": (AVRO[:10] + b"\x02" + b"\xff" * 60_000, "undecodable"),
    "ends too soon": (NO_RULES + b"\xfe" + b"\xff" * 8 + b"\x01", "undecodable"),
    "agent is missing": (encode_action(replace(BEAT, agent=None)), "missing_field"),
    "10 minutes": (encode_action(replace(BEAT, time=NOW + 600_001)), "future_time"),
    "outside the years": (encode_action(replace(BEAT, time=-1)), "invalid_value"),
    "not nan": (encode_action(Decision(time=0, agent="a", score=float("nan"))), "invalid_value"),
}


@pytest.mark.parametrize("says", BAD_VALUES)
def test_refused(says):
    value, code = BAD_VALUES[says]
    with pytest.raises(Refused, match=says) as caught:
        decode(value, NOW)
    assert caught.value.code == code


@pytest.mark.parametrize("format", FORMATS)
def test_damaged_bytes_are_refused_or_give_a_valid_action(format):
    rng = random.Random(3)
    for action in random_actions(seed=3, each=3):
        whole = encode_action(action, format, schema_id=7)
        for _ in range(30):
            at = rng.randrange(len(whole))
            # With no fingerprint, a value that is cut where an older version ends is one of those.
            readings = (outcome(each.read, whole[:at], 5)[0] for each in ACTION.versions.values())
            older = format == "confluent" and "{" in readings
            assert older or outcome(decode, whole[:at], NOW)[0] == "undecodable"
            damaged = whole[:at] + rng.randbytes(rng.randint(0, 2)) + whole[at + 1 :]
            try:
                decoded = decode(damaged, NOW)
            except Refused as refusal:
                assert refusal.code in CODES
            else:
                assert action_from_mapping(action_to_json(decoded), arrival_ms=NOW) == decoded


def test_avro_times_of_every_length():
    times = [2**bits + step for bits in range(1, 47) for step in (-1, 0, 1)]
    for time in [*times, *random.Random(1).sample(range(2**42), 500)]:
        value = encode_action(Heartbeat(time=time, agent="a"))
        assert ActionDecoder().decode(value, time).time == time
