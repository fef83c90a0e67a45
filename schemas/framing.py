"""The headers that tell the three encodings apart. Neither marker can begin JSON."""

from typing import Literal

from fleetpulse.schemas.catalog import CatalogEntry
from fleetpulse.schemas.refusal import Refused

Format = Literal["avro", "json", "confluent"]

SINGLE_OBJECT = b"\xc3\x01"  # then the schema's fingerprint
SINGLE_OBJECT_HEADER_BYTES = 10
CONFLUENT = b"\x00"  # then the schema's id in a registry
CONFLUENT_HEADER_BYTES = 5


def header(schema: CatalogEntry, format: Format, schema_id: int | None) -> bytes:
    """What goes before the Avro body."""
    if format == "avro":
        return SINGLE_OBJECT + schema.fingerprint
    if format != "confluent":
        raise ValueError(f"{format!r} is not an Avro framing")
    if schema_id is None:
        raise ValueError("the confluent format needs the schema's id in the registry")
    return CONFLUENT + schema_id.to_bytes(4)


def check_fingerprint(value: bytes, schema: CatalogEntry) -> CatalogEntry:
    """The version of `schema` that a single-object value was written with. Raises Refused."""
    fingerprint = bytes(value[2:SINGLE_OBJECT_HEADER_BYTES])
    if version := schema.versions.get(fingerprint):
        return version
    if len(value) < SINGLE_OBJECT_HEADER_BYTES:
        raise Refused("undecodable", "the Avro single-object header is cut short")
    raise Refused(
        "unknown_schema",
        f"the Avro fingerprint is {fingerprint.hex()}, "
        f"but that of {schema.name}.avsc is {schema.fingerprint.hex()}",
    )


def confluent_id(value: bytes) -> int:
    if len(value) < CONFLUENT_HEADER_BYTES:
        raise Refused("undecodable", "the Confluent header is cut short")
    return int.from_bytes(value[1:CONFLUENT_HEADER_BYTES])
