from random import Random

import pytest

from fleetpulse.streams.engine.entries import CHUNK_BYTES, EntryCodec, versioned
from fleetpulse.streams.errors import Failure


def test_values_of_any_size_come_back_whole_and_leave_no_chunk_behind():
    rng, codec, table, expected = Random(1), EntryCodec("t"), {}, {}
    sizes = [None, 0, 1, CHUNK_BYTES, CHUNK_BYTES + 1, 11 * CHUNK_BYTES + 5]
    for _ in range(40):
        key, size = rng.choice([b"a", b"b"]), rng.choice(sizes)
        expected[key] = None if size is None else rng.randbytes(size)
        table.update(codec.split(key, expected[key]))
        stored = {key: value for key, value in table.items() if value is not None}
        assert all(len(value) <= CHUNK_BYTES + 1 for value in stored.values())
        reader = EntryCodec("t")
        assert reader.join(stored) == {
            k: versioned(v) for k, v in expected.items() if v is not None
        }
        codec = rng.choice([codec, reader])


def test_a_newer_format_is_refused():
    with pytest.raises(Failure, match=r"log holds state in format 99.*upgrade fleetpulse"):
        EntryCodec("log").join({b"key": b"\x63anything"})
