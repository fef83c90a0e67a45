"""The Avro schemas that fleetpulse ships."""

import json
from functools import cached_property
from importlib.resources import files
from typing import Any

from avro import schema as avro

from fleetpulse.schemas.avro_reader import Reader, compile_reader
from fleetpulse.schemas.avro_writer import Writer, compile_writer


class CatalogEntry:
    """One schema. Its parts are made on first use, which keeps commands quick to start."""

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def text(self) -> str:
        return (files("fleetpulse.schemas") / "avsc" / f"{self.name}.avsc").read_text("utf-8")

    @cached_property
    def parsed(self) -> avro.RecordSchema:
        schema = avro.parse(self.text)
        assert isinstance(schema, avro.RecordSchema)
        return schema

    @cached_property
    def fingerprint(self) -> bytes:
        """CRC-64-AVRO, as the eight little-endian bytes of a single-object header."""
        return _crc64(canonical_form(self.parsed).encode()).to_bytes(8, "little")

    @cached_property
    def read(self) -> Reader:
        return compile_reader(self.parsed)

    @cached_property
    def write(self) -> Writer:
        return compile_writer(self.parsed)


ACTION = CatalogEntry("action")
TRANSITION = CatalogEntry("transition")
DEAD_LETTER = CatalogEntry("dead_letter")


def canonical_form(schema: avro.Schema, *, logical: bool = False) -> str:
    """Avro's Parsing Canonical Form; with `logical`, it also tells logical types apart.

    `avro` has its own, but that writes a timestamp as `{"type":"long"}` where the specification
    and Java write `"long"`, and so gives fingerprints that no other library knows.
    """
    seen: set[str] = set()

    def strip(node: avro.Schema) -> Any:
        if isinstance(node, avro.NamedSchema):
            if node.fullname in seen:
                return node.fullname
            seen.add(node.fullname)
        match node:
            case avro.RecordSchema():
                fields = [{"name": f.name, "type": strip(f.type)} for f in node.fields]
                return {"name": node.fullname, "type": "record", "fields": fields}
            case avro.EnumSchema():
                return {"name": node.fullname, "type": "enum", "symbols": node.symbols}
            case avro.FixedSchema():
                return {"name": node.fullname, "type": "fixed", "size": node.size}
            case avro.ArraySchema():
                return {"type": "array", "items": strip(node.items)}
            case avro.MapSchema():
                return {"type": "map", "values": strip(node.values)}
            case avro.UnionSchema():
                return [strip(branch) for branch in node.schemas]
        return [node.type, node.get_prop("logicalType")] if logical else node.type

    return json.dumps(strip(schema), separators=(",", ":"))


def _crc64(data: bytes) -> int:
    crc = polynomial = 0xC15D213AA4D7A795
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (polynomial if crc & 1 else 0)
    return crc
