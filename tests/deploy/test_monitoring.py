"""The alert rules and the dashboard."""

import re
import runpy
import subprocess

import pytest

from spanwarden.canary.watch import Health
from spanwarden.observability.metrics import Metrics
from tests.deploy.support import DEPLOY, load
from tests.support.tools import ROOT, require

RULE_FILES = sorted((DEPLOY / "prometheus" / "rules").iterdir())
TEST_FILES = sorted((DEPLOY / "prometheus" / "tests").iterdir())
TESTS = [test for path in TEST_FILES for test in load(path)["tests"]]
RULES = [rule for path in RULE_FILES for group in load(path)["groups"] for rule in group["rules"]]
each_alert = pytest.mark.parametrize(
    "alert", [rule for rule in RULES if "alert" in rule], ids=lambda a: a["alert"]
)


@pytest.mark.parametrize("path", TEST_FILES, ids=lambda path: path.stem)
def test_the_rules_pass_their_promtool_cases(path):
    result = subprocess.run([require("promtool"), "test", "rules", path], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@each_alert
def test_an_alert_has_a_case_that_fires_and_one_that_does_not(alert):
    cases = [case for test in TESTS for case in test.get("promql_expr_test", [])]
    fires = {bool(case["exp_samples"]) for case in cases if f'"{alert["alert"]}"' in case["expr"]}
    cases = [case for test in TESTS for case in test.get("alert_rule_test", [])]
    fires |= {bool(case.get("exp_alerts")) for case in cases if case["alertname"] == alert["alert"]}
    assert fires == {True, False}


@each_alert
def test_an_alert_links_to_its_runbook_entry(alert):
    assert alert["annotations"]["runbook"] == f"docs/reference/runbook.md#{alert['alert'].lower()}"
    assert f"\n### {alert['alert']}\n" in (ROOT / "docs" / "reference" / "runbook.md").read_text()


def test_the_rules_read_only_series_that_exist():
    known = {family.name for family in Metrics().families} | {rule.get("record") for rule in RULES}
    known |= {family.name for family in Health(60).registry.collect()}
    known |= {f"{name}_total" for name in known if name}
    used = {name for rule in RULES for name in re.findall(r"spanwarden[_:]\w[\w:]*", rule["expr"])}
    assert {re.sub("_(sum|count)$", "", name) for name in used} <= known


def test_no_rule_takes_a_series_that_one_scrape_missed_for_a_new_one():
    assert [rule for rule in RULES if re.search(r"unless\s+[\w:]+({.*})?\s+offset", rule["expr"])] == []


def test_the_shipped_dashboard_is_current():
    builder = runpy.run_path(str(DEPLOY / "grafana" / "build_dashboard.py"))
    is_current = builder["OUTPUT"].read_text() == builder["build"]()
    assert is_current, "run `make generated`"
