"""Compile an Avro schema into a Python function that reads it, many times faster than `avro`.

A record is read as a dict without its null fields, a record in a union as `(name, dict)`, and a
logical type as the type beneath it. Only our own schemas are compiled, never a sender's.
"""

import struct
from collections.abc import Callable
from typing import Any

from avro import schema as avro

from fleetpulse.schemas.refusal import Refused

Reader = Callable[[bytes, int], dict[str, Any]]
"""Reads the record that runs from an offset to the end of the bytes. Raises Refused."""


def compile_reader(schema: avro.RecordSchema) -> Reader:
    read_record = _compile_record(schema)

    def read(data: bytes, start: int) -> dict[str, Any]:
        try:
            record, end = read_record(data, start)
        except (IndexError, struct.error):
            raise malformed("it ends too soon") from None
        except KeyError:
            raise malformed("it picks an enum symbol or union branch that does not exist") from None
        except UnicodeDecodeError:
            raise malformed("a string is not UTF-8") from None
        if end != len(data):
            raise malformed("it ends too soon" if end > len(data) else "bytes follow its end")
        return record

    return read


def malformed(cause: str) -> Refused:
    return Refused("undecodable", f"not a valid Avro record: {cause}")


def _read_long(data: bytes, at: int) -> tuple[int, int]:
    zigzag = shift = 0
    for byte in data[at : at + 10]:
        at += 1
        if byte < 0x80:
            zigzag |= byte << shift
            return (zigzag >> 1) ^ -(zigzag & 1), at
        zigzag |= (byte - 0x80) << shift
        shift += 7
    raise malformed("a number has no end")


def _read_size(data: bytes, at: int) -> tuple[int, int]:
    size, at = _read_long(data, at)
    if size < 0:
        raise malformed("a length is negative")
    return size, at


def _read_block_count(data: bytes, at: int) -> tuple[int, int]:
    count, at = _read_long(data, at)
    if count < 0:  # the block's size in bytes follows, for readers that skip it
        _, at = _read_size(data, at)
    if abs(count) > len(data) - at:
        raise malformed("it ends too soon")
    return abs(count), at


# Most numbers are small and not negative, and so are one even byte below 0x80.
_SMALL = """\
n = data[at]
if n & 0x81: n, at = {otherwise}(data, at)
else: n >>= 1; at += 1"""
_SIZE = _SMALL.format(otherwise="read_size")
# Every instant from 1971 to 2039 takes six bytes, and is read without a loop.
_LONG = """\
n = from_bytes(data[at:at + 6], "little")
if n & 0x808080808081 == 0x008080808080 and at + 6 <= len(data):
    n = n & 0x007F007F007F | (n & 0x7F007F007F00) >> 1
    {into} = (n & 0x3FFF | (n & 0x3FFF0000) >> 2 | (n & 0x3FFF00000000) >> 4) >> 1; at += 6
else: {into}, at = read_long(data, at)"""
_PRIMITIVES = {
    "null": "pass",
    "boolean": "{into} = booleans[data[at]]; at += 1",
    "int": _SMALL.format(otherwise="read_long") + "\n{into} = n",
    "long": _LONG,
    "double": "{into}, = unpack_double(data, at); at += 8",
    "bytes": _SIZE + "\n{into} = data[at:(at := at + n)]",
    "string": _SIZE + "\n{into} = data[at:(at := at + n)].decode()",
}
_HELPERS = {
    "booleans": {0: False, 1: True},
    "from_bytes": int.from_bytes,
    "read_long": _read_long,
    "read_size": _read_size,
    "read_block_count": _read_block_count,
    "unpack_double": struct.Struct("<d").unpack_from,
}


def _compile_record(
    schema: avro.RecordSchema,
) -> Callable[[bytes, int], tuple[dict[str, Any], int]]:
    source = _Source()
    body = ["record = {}"]
    for field in schema.fields:
        body += source.read(field.type, f"record[{field.name!r}]")
    lines = ["def read(data, at):", *_indent([*body, "return record, at"])]
    exec(compile("\n".join(lines), f"<reader of {schema.fullname}>", "exec"), source.scope)
    return source.scope["read"]  # type: ignore[no-any-return]


class _Source:
    """Writes the statements of one record's reader, and holds the globals that they use."""

    def __init__(self) -> None:
        self.scope: dict[str, Any] = dict(_HELPERS)

    def read(self, schema: avro.Schema, into: str) -> list[str]:
        """Statements that read one value at `data[at]`, assign it to `into` and move `at` on."""
        match schema:
            case avro.EnumSchema():
                symbols = self._name(dict(enumerate(schema.symbols)))
                return [*_SIZE.splitlines(), f"{into} = {symbols}[n]"]
            case avro.UnionSchema():
                return self._union(schema.schemas, into)
            case avro.ArraySchema():
                items, item = self._name(), self._name()
                each = [*self.read(schema.items, item), f"{items}.append({item})"]
                return [f"{into} = {items} = []", *_blocks(each)]
            case avro.MapSchema():
                items, key = self._name(), self._name()
                each = _PRIMITIVES["string"].format(into=key).splitlines()
                each += self.read(schema.values, f"{items}[{key}]")
                return [f"{into} = {items} = {{}}", *_blocks(each)]
        return _PRIMITIVES[schema.type].format(into=into).splitlines()

    def _union(self, branches: list[avro.Schema], into: str) -> list[str]:
        records = [branch for branch in branches if isinstance(branch, avro.RecordSchema)]
        if records == branches:
            table = self._name({i: (r.name, _compile_record(r)) for i, r in enumerate(records)})
            return [
                *_SIZE.splitlines(),
                f"name, read_branch = {table}[n]",
                "branch, at = read_branch(data, at)",
                f"{into} = name, branch",
            ]
        lines = ["n = data[at]; at += 1"]
        for index, branch in enumerate(branches):
            lines += [f"{'elif' if index else 'if'} n == {2 * index}:"]
            lines += _indent(self.read(branch, into))
        return [*lines, "else: raise KeyError"]

    def _name(self, value: object = None) -> str:
        """A fresh name, for `value` or for a local variable."""
        name = f"v{len(self.scope)}"
        self.scope[name] = value
        return name


def _blocks(each: list[str]) -> list[str]:
    block = ["n, at = read_block_count(data, at)", "if not n: break", "for _ in range(n):"]
    return ["while True:", *_indent([*block, *_indent(each)])]


def _indent(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
