"""Random valid actions of every kind, and the `avro` library as the reference codec."""

import io
import random
from typing import Any

import avro.io
from avro.schema import Schema
from msgspec import inspect
from msgspec.structs import replace

from fleetpulse.schemas.actions import KINDS, Action, BeliefUpdate, Maturity, Signals
from fleetpulse.schemas.coercion import without_none
from fleetpulse.schemas.vocabulary import DIMENSIONS, SIGNALS

NOW = 1_793_697_300_000  # 2026-11-03T09:15:00Z
NAMES = ("builder", "a/b", "default", "café", "審査 🤖", "x" * 200, 'say "hi"')


def random_actions(seed: int, each: int) -> list[Action]:
    rng = random.Random(seed)
    return [_action(rng, record) for record in KINDS.values() for _ in range(each)]


def _action(rng: random.Random, record: type[Action]) -> Action:
    values = {
        field.name: _value(rng, field.type)
        for field in inspect.type_info(record).fields
        if field.name != "time" and (field.required or rng.random() < 0.6)
    }
    action = record(time=rng.choice([0, 1000, NOW, rng.randrange(NOW)]), **values)
    if record is Signals:
        return replace(action, signals={s: rng.random() for s in rng.sample(sorted(SIGNALS), 3)})
    if record is Maturity:
        return replace(action, scores={name: rng.randint(0, 4) for name in DIMENSIONS})
    if record is BeliefUpdate:
        return replace(action, model_uncertainty=0.1 + rng.random())
    return action


def _value(rng: random.Random, declared: inspect.Type) -> Any:
    match without_none(declared):
        case inspect.StrType():
            return rng.choice(NAMES)
        case inspect.BoolType():
            return rng.random() < 0.5
        case inspect.IntType(ge=low, le=high):
            return rng.choice([low, high, min(high, rng.randint(1, 200))])
        case inspect.FloatType(ge=low, le=high):
            return float(rng.choice([high, rng.random(), 1 if low is None else low]))
        case inspect.LiteralType(values=words):
            return rng.choice(words)
        case inspect.ListType(item_type=item, min_length=least):
            return [_value(rng, item) for _ in range(rng.randint(least or 0, 3))]
        case inspect.DictType(key_type=key, value_type=item):
            return {_value(rng, key): _value(rng, item) for _ in range(rng.randint(0, 3))}
    raise TypeError(declared)


def reference_write(schema: Schema, datum: object) -> bytes:
    out = io.BytesIO()
    avro.io.DatumWriter(schema).write(datum, avro.io.BinaryEncoder(out))
    return out.getvalue()


def reference_read(schema: Schema, body: bytes) -> Any:
    source = io.BytesIO(body)
    datum = avro.io.DatumReader(schema).read(avro.io.BinaryDecoder(source))
    assert source.read() == b""
    return datum
