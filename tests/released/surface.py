"""What a program written against fleetpulse can see, as plain data.

`python -m tests.released.surface > tests/released/COMMIT.json` records a new release. The files
of earlier releases are never written again.
"""

import ast
import contextlib
import dataclasses
import inspect
import io
import json
import pkgutil
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path

import click
from prometheus_client.parser import text_string_to_metric_families

from fleetpulse.schemas import catalog
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.events import TRANSITION_TYPES
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import HOUR_MS
from fleetpulse.streams.cli.main import fleetpulse, run
from fleetpulse.streams.serve.http.server import make_app
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import T0
from tests.support.scrapes import local_state_of, scraped
from tests.support.stages import Driver

PUBLIC_PACKAGES = ("fleetpulse.schemas", "fleetpulse.streams.client")
PUBLIC_SCORERS = (
    *("wscore", "warning", "liveness", "calibration", "relevance", "lifecycle", "efs"),
    *("maturity", "swarm", "mismatch", "gain", "agent", "tenant", "fleet", "replay", "model"),
)


def commands():
    """Each flag and argument, with whether it takes a value."""
    context = click.Context(fleetpulse)
    return {
        f"{name} {spelling}": "flag" if getattr(parameter, "is_flag", False) else "value"
        for name in fleetpulse.list_commands(context)
        for parameter in fleetpulse.get_command(context, name).params
        for spelling in (
            parameter.opts + parameter.secondary_opts
            if isinstance(parameter, click.Option)
            else [f"ARGUMENT*{parameter.nargs}"]
        )
    }


def settings():
    return {
        each.name: repr(getattr(Settings(), each.name)) for each in dataclasses.fields(Settings)
    }


def routes():
    table = make_app(local_state_of(_worker())).router.routes()
    return sorted(f"{route.method} {route.resource.canonical}" for route in table)


def series():
    """Each name with its type, and the names of its labels."""
    return {
        sample.name: " ".join([family.type, *sorted(sample.labels)])
        for family in text_string_to_metric_families(scraped(local_state_of(_worker())))
        for sample in family.samples
        if sample.name.startswith("fleetpulse_")
    }


def scorecard_keys():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "actions.jsonl")
        path.write_bytes(b"\n".join(encode_action(action, "json") for action in _history()))
        with contextlib.redirect_stdout(io.StringIO()) as out:
            assert run(["score", "--json", str(path)]) == 0
    return sorted(set(_paths(json.loads(out.getvalue()), "")))


def transition_types():
    return sorted(TRANSITION_TYPES)


def fingerprints():
    """Of the schemas that are written now."""
    entries = (catalog.ACTION, catalog.TRANSITION, catalog.DEAD_LETTER)
    return {entry.name: entry.fingerprint.hex() for entry in entries}


def python_names():
    """Each public name, with its parameters if it can be called."""
    modules = [f"fleetpulse.scorers.{name}" for name in PUBLIC_SCORERS]
    for package in PUBLIC_PACKAGES:
        found = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
        modules += [package, *(each.name for each in found)]
    names = {}
    for module in map(import_module, modules):
        for name in _defined_in(module):
            value = getattr(module, name)
            names[f"{module.__name__}:{name}"] = parameters(value)
            for member in _members(value) if isinstance(value, type) else ():
                names[f"{module.__name__}:{name}.{member}"] = parameters(getattr(value, member))
    return names


def parameters(value):
    """As in `def`, with `=` for a default and `*` before those that go by keyword alone."""
    ours = (getattr(value, "__module__", None) or "").startswith("fleetpulse.")
    if not (ours and callable(value) and (inspect.isroutine(value) or isinstance(value, type))):
        return None
    marks = {"VAR_POSITIONAL": "*args:", "VAR_KEYWORD": "**", "KEYWORD_ONLY": "*"}
    try:
        found = inspect.signature(value).parameters.values()
    except ValueError:  # a class that takes what its built-in base takes
        return None
    return " ".join(
        marks.get(p.kind.name, "") + p.name + "=" * (p.default is not p.empty) for p in found
    )


def _defined_in(module):
    names = set(getattr(module, "__all__", ()))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            stored = (each for each in ast.walk(node) if isinstance(each, ast.Name))
            names |= {each.id for each in stored if isinstance(each.ctx, ast.Store)}
    return sorted(name for name in names if not name.startswith("_") and hasattr(module, name))


def _members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("fleetpulse.")]
    return sorted({name for base in ours for name in vars(base) if not name.startswith("_")})


def _paths(value, path):
    yield path
    if isinstance(value, dict) and not path.endswith("details.affinity"):
        by_name = path.endswith((".tenants", ".*.agents", ".maturity"))
        for key, each in value.items():
            yield from _paths(each, f"{path}.{'*' if by_name else key}")
    elif isinstance(value, list):
        for each in value:
            yield from _paths(each, f"{path}[]")


@cache
def _history():
    return simulate(seed=3, end_ms=T0, per_day=8)


@cache
def _worker():
    driver = Driver(Settings(max_task_types=1), T0)  # so that a cap's counter has a series
    driver.send(_history())
    driver.move_to(T0 + HOUR_MS)
    return driver


PARTS = (
    *(commands, settings, routes, series, scorecard_keys),
    *(transition_types, fingerprints, python_names),
)

if __name__ == "__main__":
    print(json.dumps({part.__name__: part() for part in PARTS}, indent=1, sort_keys=True))
