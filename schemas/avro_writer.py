"""Write Avro from the shapes that `avro_reader` gives. It trusts the values to fit the schema."""

import struct
from collections.abc import Callable
from typing import Any

from avro import schema as avro

Writer = Callable[[Any], bytes]


def compile_writer(schema: avro.Schema) -> Writer:
    match schema:
        case avro.RecordSchema():
            fields = [(field.name, compile_writer(field.type)) for field in schema.fields]
            return lambda record: b"".join([write(record.get(name)) for name, write in fields])
        case avro.EnumSchema():
            return {symbol: _long(index) for index, symbol in enumerate(schema.symbols)}.__getitem__
        case avro.UnionSchema():
            return _union(schema.schemas)
        case avro.ArraySchema():
            item = compile_writer(schema.items)
            return lambda items: _block([item(value) for value in items])
        case avro.MapSchema():
            item = compile_writer(schema.values)
            return lambda items: _block([_string(key) + item(items[key]) for key in items])
    return _PRIMITIVES[schema.type]


def _union(branches: list[avro.Schema]) -> Writer:
    if branches[0].type == "null":
        (write,) = map(compile_writer, branches[1:])
        return lambda value: b"\x00" if value is None else b"\x02" + write(value)
    records = {
        branch.name: (_long(index), compile_writer(branch))
        for index, branch in enumerate(branches)
        if isinstance(branch, avro.RecordSchema)
    }

    def write_named(value: tuple[str, Any]) -> bytes:
        name, record = value
        index, write_record = records[name]
        return index + write_record(record)

    return write_named


_ONE_BYTE = [bytes([number << 1]) for number in range(64)]


def _long(number: int) -> bytes:
    if 0 <= number < 64:
        return _ONE_BYTE[number]
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{number} does not fit an Avro long")
    zigzag = (number << 1) ^ (number >> 63)
    groups = []
    while zigzag > 0x7F:
        groups.append(zigzag & 0x7F | 0x80)
        zigzag >>= 7
    groups.append(zigzag)
    return bytes(groups)


def _string(text: str) -> bytes:
    data = text.encode()
    return _long(len(data)) + data


def _block(items: list[bytes]) -> bytes:
    return _long(len(items)) + b"".join(items) + b"\x00" if items else b"\x00"


_PRIMITIVES: dict[str, Writer] = {
    "boolean": lambda flag: b"\x01" if flag else b"\x00",
    "int": _long,
    "long": _long,
    "double": struct.Struct("<d").pack,
    "bytes": lambda data: _long(len(data)) + data,
    "string": _string,
}
