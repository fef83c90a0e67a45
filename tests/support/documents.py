"""Reports and explanations of a few actions, and ways to look into them."""

import io
import math
import re

from rich.console import Console

from fleetpulse.schemas.times import format_time
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.reports.snapshot import Snapshot
from fleetpulse.streams.reports.terminal import print_document
from tests.support.actions import DEFAULTS

_FORMULA = re.compile(r"^  (\w[\w ]*) = (.+) = (\S+)$", re.MULTILINE)


def snapshot_of(actions, settings=DEFAULTS, **options):
    result = replay(actions, settings, **options)
    return Snapshot(format_time(result.at), result.tenants, settings, options.get("days"))


def printed(document, width=10_000):
    file = io.StringIO()
    print_document(Console(file=file, width=width), document)
    return file.getvalue()


def by_hand(text):
    """Each formula that was printed, worked out from its own numbers, by name."""
    results = {}
    for name, working, stated in _FORMULA.findall(re.sub(r"\n {6}(?=\S)", " ", text)):
        python = working.translate(str.maketrans({"×": "*", "−": "-", "^": "**"}))
        functions = {"__builtins__": {}, "min": min, "max": max, "sqrt": math.sqrt}
        results[name] = eval(python, functions)
        assert math.isclose(results[name], float(stated), rel_tol=1e-3, abs_tol=2e-4), name
    return results
