"""Write Avro with fastavro, from the shapes that `avro_reader` gives."""

import json
import re
from collections.abc import Callable
from io import BytesIO
from typing import Any

from avro import schema as avro
from fastavro import parse_schema, schemaless_writer
from fastavro.schema import to_parsing_canonical_form

Writer = Callable[[Any], bytes]


def compile_writer(schema: avro.Schema) -> Writer:
    # Without its namespace, the schema lets a record in a union be given as `(short name, dict)`.
    form = to_parsing_canonical_form(json.loads(str(schema)))
    parsed = parse_schema(json.loads(re.sub(r'"[\w.]+\.', '"', form)))

    def write(value: Any) -> bytes:
        out = BytesIO()
        schemaless_writer(out, parsed, value)
        return out.getvalue()

    return write
