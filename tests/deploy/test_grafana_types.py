"""The dashboards against the Grafana Foundation SDK's types.

Its `from_json` drops unknown keys and checks no value, so this walks its annotations instead.
"""

import json
import sys
from enum import Enum
from importlib import import_module
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

import pytest
from grafana_foundation_sdk.models import dashboard, prometheus

from deploy.grafana import generate

BOARDS = sorted(generate.FOLDER.glob("*.json"))


def fields(model):
    """The type of each JSON key. Only `to_json` knows which attribute a key stands for."""
    hints = get_type_hints(model, vars(sys.modules[model.__module__]))
    probe = model.__new__(model)
    vars(probe).update({name: name for name in hints})
    return {key: hints[name] for key, name in probe.to_json().items()}


def faults(value, kind, path="", plugin=None):
    """`plugin` is the SDK's module for the panel that the value is part of."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return min((faults(value, each, path, plugin) for each in parts), key=_depth)
    if origin is list and isinstance(value, list):
        return [f for n, v in enumerate(value) for f in faults(v, *parts, f"{path}/{n}", plugin)]
    if origin is dict and isinstance(value, dict):
        return [f for k, v in value.items() for f in faults(v, parts[1], f"{path}/{k}", plugin)]
    if hasattr(kind, "to_json") and isinstance(value, dict):
        return _object_faults(value, kind, path, plugin)
    if origin is Literal:
        fits = value in parts
    elif isinstance(kind, type) and issubclass(kind, Enum):
        fits = value in [each.value for each in kind]
    else:
        plain = {float: (int, float), object: (type(value),)}.get(kind, (kind,))
        fits = type(value) in plain or (value is None and kind is NoneType)
    return [] if fits else [f"{path}: {value!r} is no {kind}"]


def _depth(found):
    """Of a union's members, the one that fits furthest speaks."""
    return bool(found), -min((each.split(":")[0].count("/") for each in found), default=0)


def _object_faults(value, model, path, plugin):
    known = fields(model)
    if model is dashboard.Panel:
        plugin = import_module(f"grafana_foundation_sdk.models.{value['type'].replace('-', '')}")
        known |= {"options": plugin.Options, "targets": list[prometheus.Dataquery]}
    elif model is dashboard.FieldConfig:
        known |= {"custom": getattr(plugin, "FieldConfig", None)}
        known |= {"links": list[dashboard.DashboardLink]}
    elif model is dashboard.DynamicConfigValue:  # An override of one key of a field's config.
        nested = value["value"]
        for key in reversed(value["id"].split(".")):
            nested = {key: nested}
        return faults(nested, dashboard.FieldConfig, path, plugin)
    return [
        fault
        for key, each in value.items()
        for fault in (
            faults(each, known[key], f"{path}/{key}", plugin)
            if key in known
            else [f"{path}/{key}: {model.__name__} has no such key"]
        )
    ]


@pytest.mark.parametrize("file", BOARDS, ids=lambda file: file.stem)
def test_every_key_and_value_is_one_that_the_sdk_declares(file):
    assert faults(json.loads(file.read_text()), dashboard.Dashboard) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ('"legendFormat"', '"legendformat"'),
        ('"graphMode": "none"', '"graphMode": "off"'),
        ('"lineWidth": 2', '"lineWidth": "2"'),
        ('"mode": "absolute"', '"mode": "fixed"'),
        ('"id": "unit"', '"id": "units"'),
        ('"targetBlank"', '"target_blank"'),
        ('"type": "textbox"', '"type": "text"'),
    ],
)
def test_a_planted_fault_is_found(right, wrong):
    text = (generate.FOLDER / "fleet.json").read_text()
    assert faults(json.loads(text.replace(right, wrong, 1)), dashboard.Dashboard)
