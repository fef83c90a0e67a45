import io
import json
import lzma
import random
from datetime import UTC, datetime
from pathlib import Path

import avro.schema
import pytest
from avro.datafile import DataFileWriter
from avro.io import BinaryEncoder, DatumWriter

from fleetpulse.schemas.actions import Heartbeat, Task
from fleetpulse.schemas.catalog import ACTION
from fleetpulse.schemas.encoding import encode_action
from tests.schemas.samples import random_actions
from tests.support.reading import read_bytes

SYNC = bytes(range(100, 116))
SAMPLES = random_actions(1, each=5)
BEATS = [Heartbeat(id=str(n), time=1_793_697_300_000 + n, agent="a") for n in range(3)]


def header(codec: str = "null", schema: str = ACTION.text) -> bytes:
    out = io.BytesIO()
    meta = {"avro.schema": schema.encode(), "avro.codec": codec.encode()}
    DatumWriter(avro.schema.parse('{"type": "map", "values": "bytes"}')).write(
        meta, BinaryEncoder(out)
    )
    return b"Obj\x01" + out.getvalue() + SYNC


def block(data: bytes, count: int = 1) -> bytes:
    encoder = BinaryEncoder(out := io.BytesIO())
    encoder.write_long(count)
    encoder.write_bytes(data)
    return out.getvalue() + SYNC


def datum(action) -> bytes:
    return encode_action(action)[10:]


def test_every_kind_comes_back(tmp_path: Path) -> None:
    data = header("xz") + block(lzma.compress(b"".join(map(datum, SAMPLES))), len(SAMPLES))
    assert read_bytes(tmp_path, data)[0] == list(SAMPLES)


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "snappy", "zstandard"])
def test_a_flat_schema_of_another_writer_in_any_codec(tmp_path: Path, codec: str) -> None:
    types = {
        "Time": {"type": "long", "logicalType": "timestamp-micros"},
        **dict.fromkeys(("kind", "agent", "verdict", "cost"), ("null", "string")),
    }
    fields = [{"name": name, "type": type_} for name, type_ in types.items()]
    schema = avro.schema.parse(json.dumps({"type": "record", "name": "Row", "fields": fields}))
    writer = DataFileWriter(out := io.BytesIO(), DatumWriter(), schema, codec)
    when = datetime(2026, 11, 3, 9, 15, tzinfo=UTC)
    writer.append({"Time": when, "kind": "task", "agent": "a", "verdict": "green", "cost": "3"})
    writer.flush()
    actions, _ = read_bytes(tmp_path, out.getvalue(), tenant="acme")
    assert actions == [Task(time=BEATS[0].time, tenant="acme", agent="a", verdict="green")]


def test_a_damaged_block_loses_only_itself(tmp_path: Path) -> None:
    rng = random.Random(1)
    first, middle, last = (block(datum(beat)) for beat in BEATS)
    for size in range(1, len(middle) - len(SYNC)):
        for damaged in (middle[:size], rng.randbytes(size)):
            actions, tally = read_bytes(tmp_path, header() + first + damaged + SYNC + last)
            assert actions == BEATS[::2]
            assert [problem.line for problem in tally.refusals] == [2]


def test_a_damaged_marker_loses_nothing_and_a_cut_only_the_end(tmp_path: Path) -> None:
    first, middle, last = (block(datum(beat)) for beat in BEATS)
    actions, tally = read_bytes(tmp_path, header() + first[:-1] + b"?" + middle + last[:8])
    assert actions == BEATS[:2]
    assert tally.refused == {"undecodable": 1}


def test_a_block_that_unpacks_too_far_is_refused(tmp_path: Path) -> None:
    bomb, good = (lzma.compress(data, preset=0) for data in (bytes(17 << 20), datum(BEATS[0])))
    actions, tally = read_bytes(tmp_path, header("xz") + block(bomb) + block(good))
    assert (actions, tally.refused) == (BEATS[:1], {"too_large": 1})


def test_endless_empty_records_are_refused(tmp_path: Path) -> None:
    empty = '{"type": "record", "name": "Nothing", "fields": []}'
    _, tally = read_bytes(tmp_path, header(schema=empty) + block(b"", 2**60))
    assert tally.refused == {"undecodable": 1}


@pytest.mark.parametrize(
    ("data", "cause"), [(header("lzo"), "'lzo'"), (header()[:99], "header")], ids=["codec", "cut"]
)
def test_a_useless_header_is_reported(tmp_path: Path, data: bytes, cause: str) -> None:
    assert cause in read_bytes(tmp_path, data)[1].unreadable[0].reason
