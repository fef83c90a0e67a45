"""Backtest's copy of the alerts, held against the files that are shipped."""

import re
from pathlib import Path

import pytest

from fleetpulse.streams.tools.backtest import rules

DEPLOY = Path(__file__).parents[4] / "deploy"
RULES = (DEPLOY / "prometheus" / "rules.yml").read_text()
ALERTMANAGER = (DEPLOY / "alertmanager" / "alertmanager.yml").read_text()
BLOCKS = dict(re.findall(r"- (?:alert|record): (\S+)(.*?)(?=- alert:|- record:|\Z)", RULES, re.S))
OF_THE_MONITOR = {"FleetpulseMonitorDown", "FleetpulseMonitorStalled", "FleetpulseActionsRefused"}


def expression(alert):
    """With those of the recording rules that it names."""
    own = BLOCKS[alert].partition("labels:")[0]
    return " ".join([own, *(BLOCKS[name] for name in re.findall(r"fleetpulse:\w+", own))])


def test_every_alert_that_a_history_can_show_is_there():
    assert set(re.findall(r"- alert: (\w+)", RULES)) - OF_THE_MONITOR == set(rules.ALERTS)


@pytest.mark.parametrize(
    ("alert", "comparison"),
    [
        (rules.AGENT_LOW, f"below_seconds >= {rules.LOW_SECONDS / 60:g} * 60"),
        (rules.TENANT_LOW, f"below_seconds >= {rules.LOW_SECONDS / 60:g} * 60"),
        (rules.GOVERNANCE, f"below_seconds >= {rules.GOVERNANCE_SECONDS / 86400:g} * 86400"),
        (rules.WEAK_CHANNEL, f"channel_score < {rules.CHANNEL_LOW}"),
        (rules.MASS_DORMANCY, f"dormant_agents) >= {rules.MASS_AGENTS}"),
        (rules.MASS_DORMANCY, f"and {1 / rules.MASS_SHARE:g} * sum"),
        (rules.ERRORING, f'"{rules.WINDOW_DAYS}d"}} >= {rules.ERROR_RATIO}'),
        (rules.ERRORING, f"dispatches >= {rules.MIN_DISPATCHES}"),
        (rules.ADVERSE, "quality_gap < -1e-9"),
        (rules.ADVERSE, f"interactions >= {rules.MIN_INTERACTIONS}"),
        (rules.TOXIC, f"toxicity > {rules.TOXICITY} + 1e-9"),
        (rules.TOXIC, f"interactions >= {rules.MIN_INTERACTIONS}"),
        (rules.INCOHERENT, f"incoherence > {rules.INCOHERENCE} + 1e-9"),
        (rules.INCOHERENT, f"decisions >= {rules.MIN_DECISIONS}"),
    ],
)
def test_thresholds(alert, comparison):
    assert re.search(re.escape(comparison) + r"[\s)]", expression(alert))


@pytest.mark.parametrize(
    ("key", "ours"), [("for", rules.FOR_MINUTES), ("keep_firing_for", rules.KEEP_FIRING_MINUTES)]
)
def test_waits(key, ours):
    found = {alert: re.search(rf"^ +{key}: (\w+)", BLOCKS[alert], re.M) for alert in rules.ALERTS}
    shipped = {alert: match[1] for alert, match in found.items() if match}
    assert shipped == {alert: f"{minutes}m" for alert, minutes in ours.items()}


def test_inhibitions():
    pattern = (
        r'source_matchers: \[alertname = (\w+)\]\s+target_matchers: \[alertname =~? "?([^"\]]+)'
    )
    assert {
        alert: source
        for source, targets in re.findall(pattern, ALERTMANAGER)
        for alert in rules.ALERTS
        if source not in OF_THE_MONITOR and re.fullmatch(targets, alert)
    } == rules.INHIBITED_BY
    waits = [f"{rules.GROUP_WAIT_SECONDS}s", f"{rules.DORMANT_WAIT_SECONDS / 60:g}m"]
    assert re.findall(r"group_wait: (\w+)", ALERTMANAGER) == waits
