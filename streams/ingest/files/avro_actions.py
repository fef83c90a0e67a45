"""Actions in an Avro container, written with our schema or with any whose fields match by name."""

import warnings
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import Any
from uuid import UUID

import avro.io
import avro.schema
from avro.datafile import MAGIC, META_SCHEMA
from avro.schema import RecordSchema, Schema

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.avro_decoder import Decoder
from fleetpulse.schemas.refusal import Refused, quote
from fleetpulse.schemas.rules import MAX_ACTION_BYTES, too_large
from fleetpulse.streams.ingest.files.avro_blocks import CODECS, blocks, unpack
from fleetpulse.streams.ingest.files.buffer import ActionBuffer
from fleetpulse.streams.ingest.files.content import Content
from fleetpulse.streams.ingest.files.fields import with_field_names
from fleetpulse.streams.ingest.files.reader import Confidence, Reader

_MAX_OVERSIZED_BLOCKS = 8


class AvroActionsReader(Reader):
    """A container has no lines, so a problem is reported by the number of its block."""

    name = "avro"
    title = "an Avro container"
    why_no_actions = "no record is a valid action"

    @staticmethod
    def confidence(content: Content) -> Confidence:
        return Confidence.CERTAIN if content.head.startswith(MAGIC) else Confidence.NONE

    def read(self, content: Content) -> Iterator[Action]:
        try:
            schema, codec, sync = _header(content.head)
        except Exception:  # `avro` raises many kinds for bad input
            content.mark_unreadable(
                None, "its Avro header is missing, damaged or nested too deeply"
            )
            return
        if codec not in CODECS:
            content.mark_unreadable(
                None, f"its codec, {quote(codec)}, is none of {', '.join(CODECS)}"
            )
            return

        buffer, oversized = ActionBuffer(content, self.settings, self.tenant), 0
        for number, block in enumerate(islice(blocks(content.chunks, sync), 1, None), start=1):
            try:
                for record in _block_records(block, codec, schema):
                    self.tally.read += 1
                    if isinstance(record, Refused):
                        content.refuse(number, record)
                    else:
                        buffer.add(number, record)
            except Refused as refusal:
                lost = Refused(refusal.code, f"block {number} is lost: {refusal}")
                content.refuse_unread(number, lost)
                oversized += refusal.code == "too_large"
            if oversized == _MAX_OVERSIZED_BLOCKS:  # Each costs time, and a bomb has thousands.
                content.mark_unreadable(number, f"{oversized} of its blocks are too large")
                break
        yield from buffer.close()


def _header(head: bytes) -> tuple[RecordSchema, str, bytes]:
    header = _Records(META_SCHEMA, head).next()
    with warnings.catch_warnings(action="ignore"):  # of logical types that `avro` lacks
        schema = avro.schema.parse(header["meta"]["avro.schema"].decode(), validate_names=False)
    if header["magic"] != MAGIC or not isinstance(schema, RecordSchema):
        raise ValueError("not a container of records")
    return schema, header["meta"].get("avro.codec", b"null").decode(), header["sync"]


def _block_records(
    block: bytes | None, codec: str, schema: RecordSchema
) -> Iterator[dict[str, Any] | Refused]:
    while block != b"":
        try:
            count, data, block = unpack(block, codec)
            # Damage may show only at the block's end, and then no record in it can be trusted.
            _Records(schema, data).check(count)
        except Refused:
            raise
        except Exception:  # as do the codecs
            raise Refused("undecodable", "it is damaged, cut short or nested too deeply") from None
        records = _Records(schema, data)
        for _ in range(count):
            start = records.position
            record = records.next()
            size = records.position - start
            yield too_large(size) if size > MAX_ACTION_BYTES else _flat(record)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    record = with_field_names(record)
    if isinstance(payload := record.pop("payload", None), _Named):
        return {"kind": payload.name, **record, **with_field_names(payload)}
    return record


class _Named(dict[str, Any]):
    """A record that knows its type, which for a payload is the action's kind."""

    name: str


class _Records(avro.io.DatumReader):
    """Reads records one after another, for an amount of work bounded by their size.

    fastavro has no such bound, and crashes the process on deeply nested data.
    """

    def __init__(self, schema: Schema, data: bytes) -> None:
        super().__init__(schema)
        self._decoder = Decoder(data)
        self._size = len(data)
        self._steps = self._last_step = 0

    @property
    def position(self) -> int:
        return self._decoder.reader.tell()

    def next(self) -> Any:
        # Nulls take no bytes, so a short array of them could ask for millions of steps.
        self._last_step = min(self._steps + 4 * MAX_ACTION_BYTES, 1000 + 16 * self._size)
        return self.read(self._decoder)

    def check(self, count: int) -> None:
        for _ in range(count):
            self.next()
        if self.position != self._size:
            raise ValueError("bytes follow the last record")

    def read_data(
        self, writers_schema: Schema, readers_schema: Schema, decoder: avro.io.BinaryDecoder
    ) -> object:
        self._steps += 1
        if self._steps > self._last_step:
            raise ValueError("it counts more items than it has bytes")
        value = super().read_data(writers_schema, readers_schema, decoder)
        return str(value) if isinstance(value, date | Decimal | UUID) else value

    def read_union(self, writers_schema: Any, readers_schema: Any, decoder: Any) -> object:
        # With only one schema there is nothing to resolve, and `avro` would try each branch.
        branch = dict(enumerate(writers_schema.schemas))[decoder.read_long()]
        return self.read_data(branch, branch, decoder)

    def read_record(
        self, writers_schema: RecordSchema, readers_schema: Schema, decoder: avro.io.BinaryDecoder
    ) -> _Named:
        record = _Named(
            (field.name, self.read_data(field.type, field.type, decoder))
            for field in writers_schema.fields
        )
        record.name = writers_schema.name
        return record
