import re
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import require

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy" / "prometheus" / "rules.yml"
RULE_TESTS = RULES.with_name("rules_test.yml")
ALERTS = re.findall(r"- alert: (\w+)", RULES.read_text())


@pytest.mark.parametrize(
    "arguments",
    [("check", "rules", "--lint-fatal", RULES), ("test", "rules", RULE_TESTS)],
    ids=["check", "test"],
)
def test_promtool_passes(arguments: tuple[str | Path, ...]) -> None:
    result = subprocess.run([require("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("alert", ALERTS)
def test_alert_is_tested_both_quiet_and_firing(alert: str) -> None:
    cases = RULE_TESTS.read_text()
    assert f"alertname: {alert}, exp_alerts: []" in cases
    assert re.search(rf"alertname: {alert}\s+exp_alerts: [&*]", cases)


@pytest.mark.parametrize("alert", ALERTS)
def test_alert_links_to_its_runbook(alert: str) -> None:
    assert f"docs/runbooks.md#{alert.lower()}\n" in RULES.read_text()
    assert f"\n## {alert}\n" in (ROOT / "docs" / "runbooks.md").read_text()
