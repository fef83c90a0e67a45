"""The Avro schemas that fleetpulse ships."""

import json
import re
from functools import cached_property
from importlib.resources import files

from avro import schema as avro
from fastavro.schema import fingerprint, to_parsing_canonical_form

from fleetpulse.schemas.avro_reader import Reader, compile_reader
from fleetpulse.schemas.avro_writer import Writer, compile_writer

_FOLDER = files("fleetpulse.schemas") / "avsc"


class CatalogEntry:
    """One schema. Its parts are made on first use, which keeps commands quick to start."""

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def text(self) -> str:
        return (_FOLDER / f"{self.name}.avsc").read_text("utf-8")

    @cached_property
    def parsed(self) -> avro.RecordSchema:
        schema = avro.parse(self.text)
        assert isinstance(schema, avro.RecordSchema)
        return schema

    @cached_property
    def fingerprint(self) -> bytes:
        """CRC-64-AVRO, as the eight little-endian bytes of a single-object header."""
        return bytes.fromhex(fingerprint(canonical_form(self.parsed), "CRC-64-AVRO"))

    @cached_property
    def versions(self) -> dict[bytes, "CatalogEntry"]:
        """This schema and its earlier versions, `NAME-1.avsc` and so on, by fingerprint."""
        names = (path.name.removesuffix(".avsc") for path in _FOLDER.iterdir())
        earlier = [CatalogEntry(name) for name in names if re.fullmatch(rf"{self.name}-\d+", name)]
        return {version.fingerprint: version for version in (*earlier, self)}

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
    """Avro's Parsing Canonical Form. With `logical`, the schema's logical types follow it.

    `avro` has its own, but writes a timestamp as `{"type":"long"}` where Java writes `"long"`.
    """
    text = str(schema)
    logical_types = re.findall(r'"logicalType": ("[^"]*")', text) if logical else []
    return " ".join([to_parsing_canonical_form(json.loads(text)), *logical_types])
