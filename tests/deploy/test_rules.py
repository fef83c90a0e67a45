"""The shipped Prometheus and Alertmanager files, checked by their own tools."""

import re
import subprocess

import pytest
import yaml

from deploy.prometheus import generate
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers import catalog
from fleetpulse.streams.tools.backtest import firings
from tests.support.actions import T0
from tests.support.programs import require
from tests.support.prometheus import DEPLOY, ROUTING, RULES
from tests.support.scrapes import local_state_of, scraped
from tests.support.stages import Driver

DOCS = DEPLOY.parent / "docs"
RULE_TESTS = sorted(RULES.with_name("tests").glob("*.yml"))
ALERTS = {
    rule["alert"]: rule
    for group in yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]
    if "alert" in rule
}
CASES = [case for file in RULE_TESTS for case in yaml.safe_load(file.read_text())["tests"]]


def run(program, *arguments):
    result = subprocess.run([require(program), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def test_the_configurations_are_valid():
    run("promtool", "check", "rules", "--lint-fatal", RULES)
    run("promtool", "check", "config", "--syntax-only", RULES.with_name("prometheus.yml"))
    run("amtool", "check-config", ROUTING)


@pytest.mark.parametrize("file", RULE_TESTS, ids=lambda file: file.stem)
def test_promtool_passes(file):
    run("promtool", "test", "rules", file)


@pytest.mark.parametrize("alert", ALERTS)
def test_alert_is_tested_the_minute_before_it_fires_and_as_it_fires(alert):
    def minutes(case, firing):
        return {
            int(check["eval_time"].removesuffix("m"))
            for check in case["alert_rule_test"]
            if check["alertname"] == alert and bool(check["exp_alerts"]) == firing
        }

    assert any(minute + 1 in minutes(c, True) for c in CASES for minute in minutes(c, False))


@pytest.mark.parametrize("alert", ALERTS)
def test_alert_explains_itself_and_reaches_a_receiver(alert):
    severity, notes = ALERTS[alert]["labels"]["severity"], ALERTS[alert]["annotations"]
    assert notes["summary"]
    assert notes["description"]
    assert notes["runbook_url"] == f"docs/runbooks.md#{alert.lower()}"
    assert f"\n## {alert}\n" in (DOCS / "runbooks.md").read_text()
    labels = (f"alertname={alert}", f"severity={severity}")
    receiver = run("amtool", "config", "routes", "test", f"--config.file={ROUTING}", *labels)
    assert receiver == {"critical": "page", "warning": "ticket"}[severity]


def test_the_rules_and_the_docs_name_the_series_that_a_worker_exports():
    text = scraped(local_state_of(Driver(Settings(), T0)))
    exported = set(re.findall(r"# TYPE fleetpulse_(\w+)", text))
    assert set(re.findall(r"fleetpulse_(\w+)", RULES.read_text())) <= exported
    assert exported <= set(re.findall(r"`(\w+)", (DOCS / "metrics.md").read_text()))


def test_the_rules_are_what_the_generator_writes():
    assert generate.rules(Settings()) == RULES.read_text(), "Run deploy.prometheus.generate."


def test_the_generator_follows_the_settings(tmp_path):
    text = generate.rules(Settings(swarm_toxic=0.45, swarm_adverse=-0.1, repeat_blocker_days=3))
    assert "fleetpulse_agent_swarm_toxicity > 0.45 " in text
    assert "fleetpulse_tenant_swarm_quality_gap < -0.1 " in text
    assert "blocked repeatedly in 3 days" in text
    (tmp_path / "rules.yml").write_text(text)
    run("promtool", "check", "rules", "--lint-fatal", tmp_path / "rules.yml")


def test_alertmanager_inhibits_and_waits_as_the_models_and_backtest_say():
    config = yaml.safe_load(ROUTING.read_text())
    shipped = {
        alert: source
        for rule in config["inhibit_rules"]
        if (source := rule["source_matchers"][0].split()[-1]) in catalog.ALERTS
        for alert in catalog.ALERTS
        if re.fullmatch(rule["target_matchers"][0].split()[-1].strip('"'), alert)
    }
    declared = catalog.ALERTS.values()
    assert shipped == {each.name: each.inhibited_by.name for each in declared if each.inhibited_by}
    waits = [f"{firings.GROUP_WAIT_SECONDS}s", f"{firings.FLEET_WAIT_SECONDS / 60:g}m"]
    assert re.findall(r"group_wait: (\w+)", ROUTING.read_text()) == waits
