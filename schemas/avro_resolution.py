"""Read a record that was written with another version of one of our schemas.

Released versions have generated readers. Any other goes through `avro`'s schema resolution, whose
work can be bounded; fastavro's cannot.
"""

import warnings
from contextlib import suppress
from typing import Any

import avro.io
import avro.schema
from avro.errors import SchemaResolutionException
from avro.schema import RecordSchema, Schema

from fleetpulse.schemas.avro_decoder import Decoder, EndlessNumber
from fleetpulse.schemas.avro_reader import Reader, malformed
from fleetpulse.schemas.catalog import CatalogEntry, canonical_form
from fleetpulse.schemas.refusal import Refused, quote


def reader_for(writer_text: str, ours: CatalogEntry) -> Reader:
    """A reader for that writer's schema. If it is no version of ours, every record is refused."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of logical types that `avro` lacks
            writer = avro.schema.parse(writer_text)
    except Exception as error:  # `avro` raises many kinds for bad input
        return _refusing(f"the writer's schema is not Avro: {quote(str(error))}")
    if not isinstance(writer, RecordSchema) or writer.fullname != ours.parsed.fullname:
        return _refusing(f"the writer's schema is not a version of {ours.parsed.fullname}")
    with suppress(Exception):  # No match, or a flaw such as a bad default that `avro` tolerates.
        known = {canonical_form(each.parsed, logical=True): each for each in ours.versions.values()}
        return known[canonical_form(writer, logical=True)].read

    def read(data: bytes, start: int) -> dict[str, Any]:
        decoder = _Decoder(data[start:])
        try:
            record = _Resolver(writer, ours.parsed, len(data)).read(decoder)
        except Refused:
            raise
        except EndlessNumber as error:
            raise malformed(str(error)) from None
        except SchemaResolutionException as error:
            cause = str(error).partition("\n")[0]  # both schemas follow, in full
            raise Refused("undecodable", f"the record does not fit our schema: {cause}") from None
        except Exception:
            raise malformed("it does not follow its writer's schema") from None
        if decoder.reader.tell() != len(data) - start:
            raise malformed("its length is wrong")
        assert isinstance(record, dict)
        return record

    return read


def reader_for_any_version(ours: CatalogEntry) -> Reader:
    """A reader for records that do not name their schema. It tries each released version."""
    older = [version.read for version in ours.versions.values() if version is not ours]

    def read(data: bytes, start: int) -> dict[str, Any]:
        records = []
        for read_version in older:
            with suppress(Refused):
                records.append(read_version(data, start))
        try:
            records.append(ours.read(data, start))
        except Refused as refusal:
            if not records:
                hint = "if it has a schema of its own, set schema_registry"
                raise Refused(refusal.code, f"{refusal.reason}; {hint}") from None
        if any(repr(record) != repr(records[-1]) for record in records[:-1]):  # NaN != NaN
            raise Refused("unknown_schema", "versions of the schema disagree: set schema_registry")
        return records[-1]

    return read


def _refusing(reason: str) -> Reader:
    def refuse(data: bytes, start: int) -> dict[str, Any]:
        raise Refused("unknown_schema", reason)

    return refuse


class _Decoder(Decoder):
    """Gives timestamps in milliseconds."""

    def skip(self, n: int) -> None:
        self.read(n)  # unlike a seek, this refuses to go backwards or past the end

    def read_timestamp_millis_from_long(self) -> Any:
        return self.read_long()

    def read_timestamp_micros_from_long(self) -> Any:
        return self.read_long() // 1000


class _Resolver(avro.io.DatumReader):
    """Returns the same shapes as `avro_reader`, with work bounded by the record's size."""

    def __init__(self, writer: Schema, ours: RecordSchema, size: int) -> None:
        super().__init__(writer, ours)
        # Nulls take no bytes, so a short array of them could ask for millions of steps.
        self._steps_left = 1000 + 4 * size

    def read_data(
        self, writers_schema: Schema, readers_schema: Schema, decoder: avro.io.BinaryDecoder
    ) -> object:
        self._step()
        return super().read_data(writers_schema, readers_schema, decoder)

    def skip_data(self, writers_schema: Schema, decoder: avro.io.BinaryDecoder) -> None:
        self._step()
        super().skip_data(writers_schema, decoder)

    def read_record(
        self, writers_schema: RecordSchema, readers_schema: Schema, decoder: avro.io.BinaryDecoder
    ) -> Any:
        assert isinstance(readers_schema, RecordSchema)
        fields = super().read_record(writers_schema, readers_schema, decoder)
        record = {name: value for name, value in fields.items() if value is not None}
        return record if readers_schema is self.readers_schema else (readers_schema.name, record)

    def _step(self) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise malformed("it counts more items than it has bytes")
