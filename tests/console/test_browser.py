"""The console as a person uses it, in headless Chromium."""

from urllib.parse import urlencode

import pytest

from tests.audit.support import AGENT, agent, chat, tool
from tests.console.support import MARKUP, admin_token, fill, greeting, hostile, long_conversation, refund
from tests.history.support import hex_id
from tests.support.builders import merged, span, traces
from tests.support.sidecar import Sidecar
from tests.support.tools import spanwarden, wait_for

ALERT = "/traces?rule=ERROR_PROPAGATION_BROKEN&service=billing"
HOSTILE_PAGES = ("/", "/traces", "/conversations", f"/traces/{hex_id(3)}", "/redaction")


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    sidecar = Sidecar(tmp_path_factory.mktemp("sidecar")).fork()
    yield fill(sidecar, greeting(), refund(), hostile())
    sidecar.kill()
    assert "internal error" not in sidecar.log()


def assert_at_the_broken_span(page):
    page.wait_for_selector(".row[open] > summary:focus")
    row = page.locator(".row:has(> :focus)")
    assert f"{0xBAD:016x}" in row.inner_text()
    assert "Repair:" in row.inner_text()
    page.wait_for_function(
        "row => row.getBoundingClientRect().bottom <= innerHeight", arg=row.element_handle()
    )
    assert row.bounding_box()["y"] >= 0


def visible_rows(page):
    return page.locator(".row:visible .name bdi").all_inner_texts()


def test_two_clicks_lead_from_the_overview_to_the_broken_span(sidecar, page):
    page.goto(sidecar.console)
    page.get_by_role("link", name="ERROR_PROPAGATION_BROKEN").click()
    page.get_by_role("link", name="invoke_agent router").click()
    assert_at_the_broken_span(page)


def test_an_alerts_link_survives_signing_in(start_sidecar, page):
    sidecar = fill(start_sidecar(console={"hosts": ["warden.example"]}), greeting(), refund())
    page.goto(sidecar.console + ALERT)
    page.get_by_label("Token").fill(admin_token(sidecar))
    page.keyboard.press("Enter")
    page.get_by_role("link", name="invoke_agent router").click()
    assert_at_the_broken_span(page)


def test_the_keyboard_finds_a_conversation_and_its_broken_span(sidecar, page):
    page.goto(sidecar.console)
    page.keyboard.type("/conv-1")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.keyboard.press("n")
    assert_at_the_broken_span(page)


def test_the_keys_work_wherever_the_focus_has_gone(sidecar, page):
    page.goto(f"{sidecar.console}/traces/{hex_id(2)}")
    for before in ("Tab", "Shift+Tab", "f", "f"):
        page.keyboard.press(before)
        page.keyboard.press("n")
        assert_at_the_broken_span(page)
    page.get_by_label("Failures only").check()
    page.keyboard.press("p")
    assert_at_the_broken_span(page)
    page.keyboard.press("/")
    page.keyboard.press("Escape")
    page.keyboard.press("n")
    assert_at_the_broken_span(page)
    page.locator(".row:has(> :focus) > summary").click()
    page.get_by_role("link", name="unhandled").click()
    assert_at_the_broken_span(page)


def test_a_list_keeps_its_filter_fits_every_width_and_lets_an_id_be_selected(sidecar, page):
    page.goto(f"{sidecar.console}{ALERT}&severity=advice")
    with page.expect_navigation():
        page.get_by_label("Service").press("Enter")
    assert "severity=advice" in page.url
    page.goto(sidecar.console + "/traces")
    for width in (681, 800, 961, 1141):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.locator(".card").evaluate("card => card.scrollWidth <= card.clientWidth"), width
    page.get_by_text(hex_id(2)).click()
    assert page.evaluate("String(getSelection())") == hex_id(2)


def test_the_first_page_keeps_up_while_its_lines_are_selected(start_sidecar, page):
    sidecar = start_sidecar()
    page.clock.install()
    page.goto(sidecar.console)

    def soon_shows(text):
        wait_for(lambda: page.clock.fast_forward(4000) or page.get_by_text(text).is_visible(), text)

    page.locator("pre").first.select_text()
    sidecar.send(traces(span("GET /")))
    soon_shows("No agent traces yet")
    assert "OTEL_SERVICE_NAME" in page.evaluate("String(getSelection())")
    page.context.set_offline(True)
    soon_shows("The sidecar does not answer")
    page.context.set_offline(False)
    fill(sidecar, greeting())
    soon_shows("Traces audited")


def test_a_long_conversation_opens_at_its_broken_first_turn(start_sidecar, page):
    sidecar = start_sidecar()
    first, *others = long_conversation()
    fill(sidecar, first).send(merged(*others))
    sidecar.wait_for_metric("spanwarden_traces_total", 130)
    page.goto(f"{sidecar.console}/conversations?rule=TOOL_CALL_UNCORRELATED")
    page.get_by_role("link", name="long").click()
    assert_at_the_broken_span(page)
    assert "TOOL_CALL_UNCORRELATED" in page.inner_text(".heading")
    assert (page.inner_text(".above"), page.locator(".waterfall").count()) == (
        "Conversation of 130 traces",
        100,
    )
    assert page.locator(".axis text").count() == 5


def test_a_conversation_has_a_lane_for_each_agent_across_its_traces(sidecar, page):
    page.goto(f"{sidecar.console}/conversation?id=conv-1")
    assert page.locator(".who b").all_inner_texts() == ["router", "refunds"]
    assert page.locator(".waterfall").count() == 2
    page.locator(".track a.failed").click()
    assert_at_the_broken_span(page)


def test_failures_only_leaves_the_way_to_the_failure(sidecar, page):
    page.goto(f"{sidecar.console}/conversation?id=conv-1")
    assert len(visible_rows(page)) == 7
    page.get_by_label("Failures only").check()
    assert visible_rows(page) == ["invoke_agent router", "invoke_agent refunds", "execute_tool refund"]


@pytest.mark.parametrize(
    "path",
    [
        *HOSTILE_PAGES,
        *(f"{path}?{urlencode({'id': MARKUP, 'service': MARKUP})}" for path in ("/find", "/traces")),
    ],
)
def test_markup_is_shown_as_text(sidecar, page, path):
    page.goto(sidecar.console + path)
    assert MARKUP in page.inner_text("main")
    assert page.locator("main :is(img, script)").count() == 0


def test_markup_in_a_span_name_is_shown_as_text(sidecar, page):
    page.goto(f"{sidecar.console}/traces/{hex_id(3)}")
    assert visible_rows(page)[0] == f"invoke_agent {MARKUP}"


@pytest.mark.parametrize("path", [*HOSTILE_PAGES, "/conversation?id=conv-1", ALERT])
def test_a_page_fits_a_phone_and_loads_nothing_from_elsewhere(sidecar, page, path):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(sidecar.console + path)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert all(url.startswith(sidecar.console) for url in urls)


def test_a_trace_of_5000_spans_opens_at_its_broken_span(start_sidecar, page):
    root = agent(end=5000)
    spans = [root, *(chat(root, start=n) for n in range(4998)), tool(root, None, id=0xBAD, start=4000)]
    sidecar = fill(start_sidecar(), traces(*spans))
    page.goto(f"{sidecar.console}/traces/{hex_id(1)}#finding")
    assert_at_the_broken_span(page)
    page.wait_for_selector("noscript", state="detached")
    assert page.locator(".row").count() == 5000
    assert_at_the_broken_span(page)


@pytest.mark.parametrize("scripts", [True, False])
def test_the_last_rows_of_a_long_trace_are_text_too_with_or_without_scripts(start_sidecar, browser, scripts):
    root, name = agent(end=500), f"invoke_agent </noscript>{MARKUP}"
    last = agent(root, {AGENT: name.partition(" ")[2]}, name=name, start=499, end=500)
    sidecar = fill(start_sidecar(), traces(root, *(chat(root, start=n) for n in range(400)), last))
    with browser.new_context(java_script_enabled=scripts) as context:
        page = context.new_page()
        page.goto(f"{sidecar.console}/traces/{hex_id(1)}")
        assert page.locator(".name bdi").nth(401).text_content() == name
        assert page.locator("main img").count() == 0


def test_the_html_report_is_the_same_timeline_in_one_file(page, tmp_path):
    (tmp_path / "traces.binpb").write_bytes(merged(greeting(), refund(), hostile()).SerializeToString())
    result = spanwarden("audit", tmp_path / "traces.binpb", "--format", "html")
    assert result.returncode == 1
    (report := tmp_path / "report.html").write_text(result.stdout, "utf-8")
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(report.as_uri())
    assert urls == [report.as_uri()]
    assert page.locator("article h2 bdi").all_text_contents() == [MARKUP, "conv-1"]
    page.locator(".findings tr", has_text="unhandled").get_by_role("link").click()
    assert_at_the_broken_span(page)
