"""A program written against a release keeps working: things may be added, and nothing may go."""

import json
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest

from fleetpulse.schemas.actions import Heartbeat
from fleetpulse.schemas.catalog import ACTION
from fleetpulse.schemas.decoding import ActionDecoder
from tests.released import surface

RELEASES = sorted(Path(__file__).parent.glob("*.json"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


@pytest.mark.parametrize("part", ["commands", "settings", "series"])
def test_what_was_released_is_unchanged(released, part):
    now = getattr(surface, part)()
    assert {name: now.get(name) for name in released[part]} == released[part]


@pytest.mark.parametrize("part", ["routes", "scorecard_keys", "transition_types"])
def test_what_was_released_is_still_there(released, part):
    assert set(released[part]) - set(getattr(surface, part)()) == set()


def test_the_released_action_fingerprint_is_accepted(released):
    fingerprint = bytes.fromhex(released["fingerprints"]["action"])
    fields = {"time": 5, "tenant": "acme", "agent": "builder"}
    body = ACTION.versions[fingerprint].write(fields | {"payload": ("Heartbeat", {})})
    assert ActionDecoder().decode(b"\xc3\x01" + fingerprint + body, 5) == Heartbeat(**fields)


@pytest.mark.parametrize("schema", ["transition", "dead_letter"])
def test_the_schemas_of_the_outputs_are_unchanged(released, schema):
    assert surface.fingerprints()[schema] == released["fingerprints"][schema]


def test_every_released_python_name_takes_the_calls_that_it_took(released):
    broken = {}
    for path, before in released["python_names"].items():
        module, name = path.split(":")
        now = surface.parameters(reduce(getattr, name.split("."), import_module(module)))
        if before is not None and (now is None or not accepts(now.split(), before.split())):
            broken[path] = f"({before}) became ({now})"
    assert broken == {}


def accepts(now, before):
    """Whether every call that suits the parameters `before` suits those of `now`."""

    def in_order(parameters):
        return [each.rstrip("=") for each in parameters if not each.startswith("*")]

    kept = all(each in now or f"{each}=" in now for each in before)
    new = [each for each in now if each not in before]
    optional = all(each.endswith("=") or each.startswith(("**", "*args:")) for each in new)
    return kept and optional and in_order(now)[: len(in_order(before))] == in_order(before)


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("a b= *c", True),
        ("a= b= d= *c *e=", True),
        ("a b *c", False),
        ("a d= b= *c", False),
        ("a b=", False),
        ("a b= *c *e", False),
    ],
)
def test_the_check_tells_an_addition_from_a_break(now, fits):
    assert accepts(now.split(), ["a", "b=", "*c"]) == fits
