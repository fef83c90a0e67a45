"""Actions written with any released version of action.avsc are read. See docs/events.md."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import asdict

from fleetpulse import schemas
from fleetpulse.schemas.actions import Dispatch, Heartbeat, Task
from fleetpulse.schemas.avro_resolution import reader_for_any_version
from fleetpulse.schemas.catalog import ACTION, CatalogEntry, canonical_form
from fleetpulse.schemas.encoding import action_to_json
from tests.schemas.samples import NOW, random_actions

PACKAGE = Path(schemas.__file__).parent
RELEASED = Path(__file__).parent / "released"
SINGLE_OBJECT = bytes.fromhex("c301 5e6e9b769a183389")
CONFLUENT = b"\x00\x00\x00\x00\x07"
each_version = pytest.mark.parametrize("version", ACTION.versions.values(), ids=lambda v: v.name)


def released(number):
    version = CatalogEntry(f"action-{number}")
    version.text = (RELEASED / f"{version.name}.avsc").read_text("utf-8")
    return version


FIRST = released(1)


def records_of(version):
    payloads = version.parsed.fields_dict["payload"].type.schemas
    return {record.name: set(record.fields_dict) for record in (version.parsed, *payloads)}


def bodies(version):
    """Random actions of the kinds that this version has, each with its Avro body."""
    for action in random_actions(seed=6, each=5):
        fields = asdict(action)
        try:
            yield action, version.write(fields | {"payload": (type(action).__name__, fields)})
        except ValueError:  # A later version added its kind, or one of its symbols.
            assert version is not ACTION


def test_the_package_ships_every_released_version_unchanged():
    how = "See 'Changing the action schema' in docs/events.md."
    count = len(list(RELEASED.glob("action-*.avsc")))
    *earlier, last = (released(number + 1) for number in range(count))
    assert len(ACTION.versions) == count, how  # also fails if two share a fingerprint
    assert [CatalogEntry(each.name).text for each in earlier] == [each.text for each in earlier]
    assert canonical_form(last.parsed, logical=True) == canonical_form(ACTION.parsed, logical=True)


@each_version
def test_no_kind_or_field_is_renamed_or_removed(version):
    now = records_of(ACTION)
    assert all(fields <= now[name] for name, fields in records_of(version).items())


@each_version
def test_a_body_that_names_no_schema_has_one_reading(version):
    read = reader_for_any_version(ACTION)
    for _, body in bodies(version):
        assert read(body, 0) == version.read(body, 0)


# Prints what each value decodes to. The slow paths are removed, so only generated readers remain.
DECODE = """
import json, sys
from fleetpulse.schemas import avro_resolution, decoding, encoding, refusal
del avro_resolution._Resolver, decoding.action_from_mapping
registered, arrival_ms, values = json.load(sys.stdin)
decoder = decoding.ActionDecoder(registered and (lambda _: registered))
for value in values:
    try:
        print(json.dumps(encoding.action_to_json(decoder.decode(bytes.fromhex(value), arrival_ms))))
    except refusal.Refused as refused:
        print(json.dumps([refused.code, refused.reason]))
"""
NEW_KIND = """class Lunch(AgentAction, kw_only=True, tag="lunch"):
    minutes: Count


"""


class NextRelease:
    """A copy of the package whose schema has a new kind, and a new optional field of `Task`."""

    def __init__(self, folder, *, kind_first=False):
        self._folder = folder
        package = folder / "fleetpulse" / "schemas"
        shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__"))

        schema = json.loads(ACTION.text)
        kinds = next(each["type"] for each in schema["fields"] if each["name"] == "payload")
        task = next(kind for kind in kinds if kind["name"] == "Task")
        task["fields"].append({"name": "judge", "type": ["null", "string"], "default": None})
        lunch = {"type": "record", "name": "Lunch", "fields": [{"name": "minutes", "type": "int"}]}
        kinds.insert(0 if kind_first else len(kinds), lunch)
        self.schema = CatalogEntry("action")
        self.schema.text = json.dumps(schema)
        current = package / "avsc" / "action.avsc"
        shutil.copy(current, current.with_stem(f"action-{len(ACTION.versions)}"))
        current.write_text(self.schema.text)

        source = (package / "actions.py").read_text("utf-8")
        source = source.replace("    p0_blocks:", "    judge: Name | None = None\n    p0_blocks:")
        (package / "actions.py").write_text(source.replace("KINDS:", NEW_KIND + "KINDS:"), "utf-8")

    def decode(self, values, registered=None):
        result = subprocess.run(
            [sys.executable, "-c", DECODE],
            input=json.dumps([registered, NOW, [value.hex() for value in values]]),
            env=os.environ | {"PYTHONPATH": str(self._folder)},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def next_release(tmp_path_factory):
    return NextRelease(tmp_path_factory.mktemp("next"))


@pytest.mark.parametrize(
    ("header", "registered"),
    [(SINGLE_OBJECT, None), (CONFLUENT, None), (CONFLUENT, FIRST.text)],
    ids=["single object", "no registry", "registry"],
)
def test_the_next_release_reads_version_1(next_release, header, registered):
    assert next_release.schema.fingerprint != FIRST.fingerprint
    written = list(bodies(FIRST))
    assert {type(action) for action, _ in written} >= {Heartbeat, Task, Dispatch}
    decoded = next_release.decode([header + body for _, body in written], registered)
    # Fields that version 1 lacks were not written, so they come back at their defaults.
    had = records_of(FIRST)
    for (action, _), found in zip(written, decoded, strict=True):
        names = {"kind", *had["Action"], *had[type(action).__name__]}
        assert found == {name: v for name, v in action_to_json(action).items() if name in names}


def test_the_next_release_reads_its_new_kind_and_field(next_release):
    schema = next_release.schema
    task = {"verdict": "green", "iterations": 2, "p0_blocks": 1, "judge": "ada"}
    envelope = {"tenant": "acme", "agent": "builder"}
    payloads = [("Lunch", {"minutes": 30}), ("Task", task)]
    values = [
        header + schema.write(envelope | {"payload": payload})
        for header in (b"\xc3\x01" + schema.fingerprint, CONFLUENT)
        for payload in payloads
    ]
    envelope["time"] = "2026-11-03T09:15:00.000Z"
    expected = [{"kind": name.lower(), **envelope, **fields} for name, fields in payloads]
    assert next_release.decode(values) == expected * 2


def test_the_next_release_refuses_what_no_version_reads(next_release):
    _, body = next(bodies(ACTION))
    unknown, damaged = next_release.decode([b"\xc3\x01" + bytes(8) + body, CONFLUENT + body + b"!"])
    assert unknown[0] == "unknown_schema"
    assert damaged == [
        "undecodable",
        "not a valid Avro record: bytes follow its end; "
        "if it has a schema of its own, set schema_registry",
    ]


def test_a_body_with_two_readings_is_refused_unless_it_names_its_schema(tmp_path):
    # With a kind put first, this version's `Uqs` has the index of the next version's `Handoff`.
    payload = ("Uqs", {"score": 0.5})
    body = ACTION.write({"time": NOW, "tenant": "acme", "payload": payload})
    values = [b"\xc3\x01" + ACTION.fingerprint + body, CONFLUENT + body]
    named, unnamed = NextRelease(tmp_path, kind_first=True).decode(values)
    assert (named["kind"], named["score"]) == ("uqs", 0.5)
    assert unnamed == ["unknown_schema", "versions of the schema disagree: set schema_registry"]
