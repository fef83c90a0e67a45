"""The example in docs/design.md, applied to a copy of the source and run."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from fleetpulse.schemas.encoding import encode_action
from tests.support.actions import act
from tests.support.browser import Tab, chromium
from tests.support.prometheus import running_prometheus
from tests.support.waiting import wait_for
from tests.support.workers import now_ms

ROOT = Path(__file__).parents[1]
SECTION = (ROOT / "docs" / "design.md").read_text().partition("## Adding a model")[2]
ALERT = "FleetpulseAgentFlagged"


def block(language):
    return re.search(rf"```{language}\n(.*?)```", SECTION, re.S)[1]


def patched(text, diff):
    """Each added line goes after the line of context before it."""
    lines, place = text.splitlines(), 0
    for line in diff:
        if line.startswith("+"):
            lines.insert(place, line[1:])
            place += 1
        else:
            place = lines.index(line[1:], place) + 1
    return "\n".join(lines) + "\n"


def python(tree, *arguments, check=True):
    env = os.environ | {"PYTHONPATH": str(tree)}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=tree, env=env, capture_output=True, text=True
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout


def writes(flagged, time):
    flags = [False] * 2 + [True] * flagged
    return [encode_action(act("memory_write", time, flagged=each), "json") for each in flags]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """On PYTHONPATH, it comes before the installed package."""
    tree, skip = tmp_path_factory.mktemp("toy"), shutil.ignore_patterns("__pycache__")
    for package in ("schemas", "scorers", "streams"):
        shutil.copytree(ROOT / package, tree / "fleetpulse" / package, ignore=skip)
    shutil.copytree(ROOT / "deploy", tree / "deploy", ignore=skip)

    heading, source = block("python").split("\n", 1)
    (tree / "fleetpulse" / heading.removeprefix("# ")).write_text(source)
    heading, *diff = block("diff").splitlines()
    listing = tree / "fleetpulse" / heading.removeprefix("--- ")
    listing.write_text(patched(listing.read_text(), diff))
    for command in block("sh").splitlines():
        python(tree, *command.split()[1:])
    return tree


@pytest.mark.parametrize("flagged", [2, 3])
def test_the_report_and_backtest_raise_it_at_its_threshold(tree, flagged):
    (tree / "log.jsonl").write_bytes(b"\n".join(writes(flagged, now_ms())))
    command = ("-m", "fleetpulse.streams")
    report = python(tree, *command, "report", "log.jsonl")
    line = "Flagged writes\n    - builder: 3 of 5 writes\n    Next: Read what it has stored."
    assert (line in report) == ("Flagged" in report) == (flagged == 3)
    backtest = json.loads(python(tree, *command, "backtest", "--json", "log.jsonl"))
    assert backtest["defaults"]["totals"][ALERT]["firings"] == (flagged == 3)


def test_the_agent_dashboard_graphs_its_gauge(tree):
    dashboard = tree / "deploy" / "grafana" / "dashboards" / "agent.json"
    assert "fleetpulse_agent_flagged_writes{" in dashboard.read_text()


@pytest.mark.slow
def test_mypy_accepts_it_and_sees_a_wrong_key(tree):
    scorers = tree / "fleetpulse" / "scorers"
    source = (scorers / "flags.py").read_text()
    (scorers / "typo.py").write_text(source.replace('c["flagged"])\n', 'c["flaged"])\n'))
    flags = ("--strict", "--explicit-package-bases", "--no-error-summary")
    files = (scorers / "agent.py", scorers / "typo.py")
    found = python(tree, "-m", "mypy", *flags, *files, check=False)
    (error,) = (line for line in found.splitlines() if ": error:" in line)
    assert "typo.py" in error
    assert 'has no key "flaged"' in error


def test_a_worker_exports_it_prometheus_fires_and_the_page_shows_it(tree, cluster, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tree))
    worker = cluster.worker()
    assert worker.request("POST", "/v1/actions", b"\n".join(writes(3, now_ms())))[0] == 202
    rules = tree / "deploy" / "prometheus" / "rules.yml"
    with running_prometheus(tree / "prometheus", [worker.url], rules=rules) as prometheus:
        firing = f'ALERTS{{alertname="{ALERT}", alertstate="firing", agent="builder"}}'
        wait_for(lambda: prometheus.query(firing), what="the alert")
        assert prometheus.query("fleetpulse_agent_flagged_writes")[0]["value"][1] == "3"
        assert b"builder in acme has had 3 writes" in prometheus.request("/api/v1/alerts")[1]

    with chromium() as browser, closing(Tab(browser)) as tab:
        tab.page.goto(f"{worker.url}/#tenant=acme&agent=builder")
        expect(tab.page.locator(".tile:has(dt:text-is('Flagged'))")).to_have_text(
            "Flagged3of 5 writes"
        )
        expect(tab.page.locator(".concern :is(h3, li p)")).to_have_text(
            ["Flagged writes", "3 of 5 writes"]
        )
        assert tab.errors == []
