from pathlib import Path

import avro.schema
import pytest
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType
from msgspec import NODEFAULT, inspect

from fleetpulse.schemas.actions import KINDS, AgentAction
from fleetpulse.schemas.catalog import ACTION, DEAD_LETTER, TRANSITION, CatalogEntry
from fleetpulse.schemas.coercion import without_none
from fleetpulse.schemas.events import DeadLetter, Transition

RELEASED = Path(__file__).parent / "released"
PAYLOADS = {branch.name: branch for branch in ACTION.parsed.fields_dict["payload"].type.schemas}

# From SchemaNormalization.parsingFingerprint("CRC-64-AVRO", ...) in Java's Avro.
FINGERPRINTS = {
    ACTION: "bd3b20cdb1c409ff",
    CatalogEntry("action-2"): "a04fa4d4cd216ff4",
    CatalogEntry("action-1"): "5e6e9b769a183389",
    TRANSITION: "e18dbbba2bf24fa7",
    DEAD_LETTER: "8a0d989cb71bd327",
}
CURRENT = (ACTION, TRANSITION, DEAD_LETTER)


@pytest.mark.parametrize("schema", FINGERPRINTS, ids=lambda schema: schema.name)
def test_the_fingerprint_is_the_one_that_java_computes(schema):
    assert schema.fingerprint.hex() == FINGERPRINTS[schema]


def test_every_version_has_its_fingerprint_pinned():
    found = {fingerprint.hex() for schema in CURRENT for fingerprint in schema.versions}
    assert found == set(FINGERPRINTS.values())


@pytest.mark.parametrize("schema", CURRENT, ids=lambda schema: schema.name)
def test_it_reads_every_released_version(schema):
    versions = list(RELEASED.glob(f"{schema.name}-*.avsc"))
    assert versions
    for path in versions:
        result = ReaderWriterCompatibilityChecker().get_compatibility(
            reader=schema.parsed, writer=avro.schema.parse(path.read_text("utf-8"))
        )
        assert result.compatibility is SchemaCompatibilityType.compatible, result.messages


def test_every_record_and_field_is_documented():
    for record in (*(schema.parsed for schema in CURRENT), *PAYLOADS.values()):
        assert record.doc and all(field.doc for field in record.fields), record.name


def test_envelopes_have_the_fields_of_their_records():
    assert set(ACTION.parsed.fields_dict) == {*AgentAction.__struct_fields__, "payload"}
    assert tuple(TRANSITION.parsed.fields_dict) == Transition.__struct_encode_fields__
    assert tuple(DEAD_LETTER.parsed.fields_dict) == DeadLetter.__struct_encode_fields__
    assert set(PAYLOADS) == {record.__name__ for record in KINDS.values()}


@pytest.mark.parametrize("kind", KINDS)
def test_a_payload_has_the_types_and_defaults_of_its_record(kind):
    declared = {
        field.name: (
            record_shape(field.type),
            field.default if field.default_factory is NODEFAULT else field.default_factory(),
        )
        for field in inspect.type_info(KINDS[kind]).fields
        if field.name not in AgentAction.__struct_fields__
    }
    assert declared == {
        field.name: (avro_shape(field.type), field.default if field.has_default else NODEFAULT)
        for field in PAYLOADS[KINDS[kind].__name__].fields
    }


def record_shape(declared):
    match declared:
        case inspect.UnionType():
            return ["null", record_shape(without_none(declared))]
        case inspect.LiteralType():
            return set(declared.values)
        case inspect.ListType():
            return "array", record_shape(declared.item_type)
        case inspect.DictType():
            return "map", record_shape(declared.value_type)
        case inspect.IntType():
            return "int" if declared.le < 2**31 else "long"
    names = {inspect.StrType: "string", inspect.BoolType: "boolean", inspect.FloatType: "double"}
    return names[type(declared)]


def avro_shape(schema):
    match schema.type:
        case "union":
            return [avro_shape(branch) for branch in schema.schemas]
        case "enum":
            return set(schema.symbols)
        case "array":
            return "array", avro_shape(schema.items)
        case "map":
            return "map", avro_shape(schema.values)
    return schema.type
