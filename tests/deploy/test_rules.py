"""The shipped Prometheus and Alertmanager files, checked by their own tools."""

import json
import re
import subprocess
from itertools import product

import pytest
import yaml

from deploy.prometheus import generate, runbooks, troubles
from fleetpulse.schemas.mutes import Mute, Mutes, Scope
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
            for check in case.get("alert_rule_test", ())
            if check["alertname"] == alert and bool(check["exp_alerts"]) == firing
        }

    assert any(minute + 1 in minutes(c, True) for c in CASES for minute in minutes(c, False))


@pytest.mark.parametrize("alert", ALERTS)
def test_alert_explains_itself_and_reaches_a_receiver(alert):
    severity, notes = ALERTS[alert]["labels"]["severity"], ALERTS[alert]["annotations"]
    assert notes["summary"]
    assert notes["description"]
    assert notes["next_step"]
    assert notes["runbook_url"].endswith(f"}}#{alert.lower()}")
    assert f'<h2 id="{alert.lower()}">{alert}</h2>' in generate.RUNBOOKS_PAGE.read_text()
    labels = (f"alertname={alert}", f"severity={severity}")
    receiver = run("amtool", "config", "routes", "test", f"--config.file={ROUTING}", *labels)
    assert receiver == {"critical": "page", "warning": "ticket"}[severity]


def test_the_rules_and_the_docs_name_the_series_that_a_worker_exports():
    local_state = local_state_of(Driver(Settings(), T0))
    local_state.mutes.loaded = True
    exported = set(re.findall(r"# TYPE fleetpulse_(\w+)", scraped(local_state)))
    assert set(re.findall(r"(?<!Labels\.)fleetpulse_(\w+)", RULES.read_text())) <= exported
    assert exported <= set(re.findall(r"`(\w+)", (DOCS / "metrics.md").read_text()))


def test_the_rules_are_what_the_generator_writes():
    assert generate.rules(Settings()) == RULES.read_text(), "Run deploy.prometheus.generate."


def test_the_runbooks_page_is_what_the_generator_writes_and_its_links_stay_on_it():
    page = generate.RUNBOOKS_PAGE.read_text()
    assert runbooks.page(generate.RUNBOOKS.read_text()) == page, "Run deploy.prometheus.generate."
    assert set(re.findall(r'href="(.*?)"', page)) <= {f"#{alert.lower()}" for alert in ALERTS}


def test_every_scope_mutes_what_it_covers_and_what_that_would_inhibit(tmp_path):
    """Every trouble holds for every subject, under a different mute each minute."""
    declared = troubles.declared()
    subjects = {
        "agent": [("acme", "coder"), ("acme", "other"), ("beta", "coder")],
        "tenant": [("acme", None), ("beta", None)],
    }
    held = [
        (alert, *subject)
        for alert, each in declared.items()
        for level in each.concerns
        for subject in subjects[level]
    ]
    names = sorted({each.concern.name for each in declared.values()})
    scopes = [Scope(*each) for each in product(("acme", None), ("coder", None), (*names, None))]

    def is_quiet(mutes, alert, tenant, agent):
        cause = declared.get(alert.inhibited_by)
        return mutes.covering(tenant, agent, declared[alert].concern.name, 0) or (
            cause
            and is_quiet(mutes, cause.alert, tenant, agent if "agent" in cause.concerns else None)
        )

    def selector(name, **labels):
        return name + "{" + ", ".join(f'{k}="{v}"' for k, v in labels.items() if v) + "}"

    # A recorded series keeps itself while no worker says otherwise.
    inputs = {selector(declared[alert].series, tenant=t, agent=a): "1" for alert, t, a in held}
    inputs |= dict.fromkeys(("fleetpulse_worker_ready", "fleetpulse_mutes"), f"1x{len(scopes)}")
    checks = []
    for minute, scope in enumerate(scopes):
        mute = selector("fleetpulse_mute_end_timestamp_seconds", **scope._asdict())
        inputs[mute] = "_ " * minute + "1000000 stale"
        mutes = Mutes([Mute(**scope._asdict(), since=0, until=1)])
        heard = [
            {"labels": selector("", alertname=alert.name, tenant=t, agent=a), "value": 1}
            for alert, t, a in held
            if not is_quiet(mutes, alert, t, a)
        ]
        query = 'group by (alertname, tenant, agent) (ALERTS{tenant!=""})'
        checks.append({"expr": query, "eval_time": f"{minute}m", "exp_samples": heard})
    series = [{"series": name, "values": values} for name, values in inputs.items()]
    case = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    run("promtool", "test", "rules", tmp_path / "test.yml")


def test_the_generator_follows_the_settings(tmp_path):
    changes = {"swarm_toxic": 0.45, "swarm_adverse": -0.1, "repeat_blocker_days": 3}
    text = generate.rules(Settings(**changes, page_url="https://pulse.example.com/"))
    assert text.count('fleetpulse_page_url "https://pulse.example.com/"') == len(ALERTS)
    assert "fleetpulse_agent_swarm_toxicity * 0 + 0.45)" in text
    assert "fleetpulse_tenant_swarm_quality_gap * 0 + -0.1)" in text
    assert "{{ else }}3{{ end }} days" in text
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
