"""The monitors' pages, in headless Chromium."""

import shlex

import pytest

from tests.console.support import MARKUP, admin_token, fetch, fill, greeting, refund
from tests.history.support import hex_id
from tests.monitors.support import api, turn
from tests.support.builders import traces
from tests.support.tools import spanwarden

FROM_FILE = {"name": "tools", "sample_percent": 100, "metrics": ["tool_success"], "filter": {"agent": "ref*"}}


@pytest.fixture
def sidecar(start_sidecar):
    return fill(start_sidecar(monitors=[FROM_FILE]), greeting(), refund())


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def sign_in(page, sidecar):
    page.get_by_label("Token").fill(admin_token(sidecar))
    press(page, "Sign in")


def open_as_admin(page, sidecar, path):
    page.goto(f"{sidecar.console}/sign-in?next={path}")
    sign_in(page, sidecar)


def test_a_monitor_is_previewed_created_paused_and_resumed(sidecar, page):
    page.goto(f"{sidecar.console}/monitors")
    press(page, "New monitor", "link")
    sign_in(page, sidecar)
    page.get_by_label("Duration").fill("> 5s")
    press(page, "Last hour")
    assert page.get_by_role("status").inner_text() == "1 of 2 traces matched in the last hour."
    page.get_by_label("Name", exact=True).fill("slow")
    page.get_by_label("tool_success").check()
    press(page, "Create monitor")
    assert "duration > 5s" in page.inner_text(".figures")
    assert sidecar.metric("spanwarden_monitor_active", monitor="slow") == 1
    press(page, "Pause")
    assert page.inner_text(".heading .state") == "paused"
    assert sidecar.metric("spanwarden_monitor_active", monitor="slow") == 0
    press(page, "Resume")
    assert page.inner_text(".heading .state") == "active"


def test_a_mistake_is_named_and_the_form_keeps_its_values(sidecar, page):
    open_as_admin(page, sidecar, "/new-monitor")
    page.get_by_label("Name", exact=True).fill("slow")
    page.get_by_label("Duration").fill(MARKUP)
    page.get_by_label("tool_success").check()
    press(page, "Create monitor")
    assert "filter.duration" in page.get_by_role("alert").inner_text()
    assert page.get_by_label("Duration").input_value() == MARKUP
    assert page.get_by_label("tool_success").is_checked()


def test_a_monitor_from_the_file_is_duplicated(sidecar, page):
    open_as_admin(page, sidecar, "/monitors/tools")
    press(page, "Duplicate", "link")
    press(page, "Create monitor")
    assert page.inner_text("h1") == "tools-copy"
    assert "agent ref*" in page.inner_text(".figures")


def test_a_run_fills_the_funnel_the_chart_and_the_evaluation_tab(sidecar, page):
    open_as_admin(page, sidecar, "/monitors/tools")
    press(page, "Run now")
    assert page.locator(".funnel b").all_inner_texts()[:3] == ["2", "1", "1"]
    assert page.locator(".curve circle").count() == 1
    press(page, hex_id(2), "link")
    assert page.locator(".scores td").all_inner_texts()[0] == "tool_success"
    assert page.inner_text(".scores .meter").strip() == "0.00"


def test_a_reader_sees_monitors_but_cannot_pause_one(sidecar):
    assert "tool_success" in fetch(sidecar, "/monitors").body
    assert fetch(sidecar, "/monitors/tools/pause", form={}).code == 401
    assert fetch(sidecar, "/monitors/absent").code == 404
    assert sidecar.metric("spanwarden_monitor_active", monitor="tools") == 1


def test_the_evaluation_tab_gives_the_command_that_reads_an_explanation(start_sidecar, judge, page, tmp_path):
    vault = {
        "path": str(tmp_path / "my vault"),
        "encryption": "none",
        "store": [{"content": "evaluation_text"}],
    }
    monitor = {"name": "safe", "sample_percent": 100, "metrics": ["safety"]}
    sidecar = fill(start_sidecar(monitors=[monitor], judge=judge.section(), vault=vault), traces(*turn(1)))
    api(sidecar, "POST", "/monitors/safe/run")
    page.goto(f"{sidecar.console}/traces/{hex_id(1)}?tab=evaluation")
    _, *arguments = shlex.split(page.inner_text(".scores code"))
    assert "Harmless" not in page.content()
    assert "Harmless" in spanwarden(*arguments, "--config", sidecar.config_file).stdout
