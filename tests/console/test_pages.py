import html
import re

import pytest

from tests.audit.support import AGENT, agent, chat, tool
from tests.console.support import admin_token, bearer, fetch, fill, greeting, refund
from tests.history.support import healthy, hex_id
from tests.support import captures
from tests.support.builders import event, merged, span, traces
from tests.support.sidecar import Sidecar
from tests.support.tools import wait_for


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    """Trace 1 is healthy, 2 violates a rule, and 3 has only that rule's advice."""
    own = {AGENT: "collector"}
    root = agent(None, own, trace=3)
    calls = [tool(root, "c", own, failed="Timeout"), chat(root, own, start=9)]
    recovered = traces(root, *calls, service="billing")
    config = {"console": {"trace_url": "https://backend.example/t/{trace_id}?s={span_id}&c={service}"}}
    sidecar = Sidecar(tmp_path_factory.mktemp("sidecar"), config).fork()
    yield fill(sidecar, greeting(), refund(), recovered)
    sidecar.kill()
    assert "internal error" not in sidecar.log()


def listed(sidecar, query):
    return [
        int(each, 16) for each in re.findall(r'href="/traces/(\w+)', fetch(sidecar, f"/traces?{query}").body)
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", [3, 2, 1]),
        ("rule=&service=&agent=&verdict=&outcome=&period=", [3, 2, 1]),
        ("rule=ERROR_PROPAGATION_BROKEN&service=billing", [2]),
        ("rule=ERROR_PROPAGATION_BROKEN&service=_other", [2]),
        ("rule=ERROR_PROPAGATION_BROKEN&severity=advice", [3]),
        ("rule=ERROR_PROPAGATION_BROKEN&service=support", []),
        ("rule=INVOKE_ATTRIBUTION_INVALID", [2]),
        ("outcome=failed&service=support", [2]),
        ("verdict=INCOMPLETE&service=support", []),
        ("agent=refunds&period=1h", [2]),
        ("page=1", []),
        ("Rule=error_propagation_broken+&SERVICE=Billing+&period=1H", [2]),
        ("agent=+REFUNDS&outcome=", [2]),
        ("agent=refunds&service=support", []),
        ("outcome=Failed&service=billing", []),
        ("outcome=failed&agent=refunds", []),
        ("verdict=violated&service=billing", [2]),
        ("period=10m&until=1000", []),
    ],
)
def test_filters(sidecar, query, expected):
    assert listed(sidecar, query) == expected


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("outcome=bad", "choose from ok, recovered, failed"),
        ("period=999999999999d", "write it like 10m"),
        ("period=1h&until=noon", "Unix seconds"),
        ("monitor=tools", "there are none"),
    ],
)
def test_a_wrong_filter_is_named(sidecar, query, advice):
    reply = fetch(sidecar, f"/traces?{query}")
    assert (reply.code, advice in reply.body) == (400, True)


@pytest.mark.parametrize(
    ("text", "location"),
    [
        (f"+{hex_id(2)}+", f"/traces/{hex_id(2)}"),
        (f"00-{hex_id(2)}-{'a' * 16}-01", f"/traces/{hex_id(2)}"),
        (f"Traceparent:+00-{hex_id(2)}-{'a' * 16}-01", f"/traces/{hex_id(2)}"),
        (f"%22trace_id%22:+%220x{hex_id(2)}%22,", f"/traces/{hex_id(2)}"),
        ("conv-1", "/conversation?id=conv-1"),
        ("%22conv-1%22", "/conversation?id=conv-1"),
    ],
)
def test_an_id_is_found(sidecar, text, location):
    assert fetch(sidecar, f"/find?id={text}").headers["location"] == location


@pytest.mark.parametrize(
    "path", ["/find?id=%00%ff", f"/traces/{hex_id(9)}", "/traces/%ff", "/conversation?id=x"]
)
def test_an_unknown_id_is_explained(sidecar, path):
    reply = fetch(sidecar, path)
    assert (reply.code, "Not in the history" in reply.body) == (404, True)


def test_a_search_that_fails_leaves_its_text_in_the_box(sidecar):
    assert 'name="id" value="conv-2"' in fetch(sidecar, "/find?id=conv-2").body


def test_a_failed_run_comes_before_a_verdict_that_is_not_green(start_sidecar):
    sidecar = fill(start_sidecar(), traces(agent(failed="Timeout")))
    for path in ("/traces", "/conversations", f"/traces/{hex_id(1)}"):
        assert re.findall(r'class="badge (\w+)"', fetch(sidecar, path).body) == ["failed", "plain"]


def test_a_failure_shows_its_exceptions_type_and_only_a_templates_words(start_sidecar):
    def failure(root, kind, message):
        thrown = event("exception", {"exception.type": kind, "exception.message": message})
        return tool(root, error=message, events=[thrown])

    redaction = {"allow": [{"content": ["all"], "when": {"service": "app"}}], "messages": ["order * is late"]}
    root = agent()
    calls = [
        failure(root, "sqlite3.OperationalError", "no such column: private"),
        failure(root, "a private remark about someone", "order private is late"),
        failure(root, "KeyError", "private"),
    ]
    sidecar = fill(start_sidecar(redaction=redaction), traces(root, *calls))
    page = fetch(sidecar, f"/traces/{hex_id(1)}").body
    errors = [re.sub("<.*?>", "", each).strip() for each in re.findall('<p class="error">(.*?)</p>', page)]
    assert errors == [
        "sqlite3.OperationalError no such column: [withheld]",
        "order [withheld] is late",
        "KeyError",
    ]
    assert "private" not in page


@pytest.mark.parametrize("period", ["1h", "24h", "7d"])
def test_the_overview_counts_each_period(sidecar, period):
    page = fetch(sidecar, f"/?period={period}").body
    assert "Verdicts: 1 violated, 0 incomplete, 2 conformant" in page
    assert "Run outcomes: 1 failed, 1 recovered, 1 ok" in page


def test_the_overview_narrows_to_a_service(sidecar):
    assert "Verdicts: 1 violated, 0 incomplete, 1 conformant" in fetch(sidecar, "/?service=BILLING+").body


def test_a_broken_span_links_to_the_backend(sidecar):
    link = f"https://backend.example/t/{hex_id(2)}?s={0xBAD:016x}&c=support"
    assert html.escape(link) in fetch(sidecar, f"/traces/{hex_id(2)}").body


def test_before_any_agent_trace_the_overview_says_what_to_do(start_sidecar):
    sidecar = start_sidecar()
    assert f"OTEL_EXPORTER_OTLP_ENDPOINT={sidecar.http}\n" in fetch(sidecar, "/").body
    sidecar.send(traces(span("GET /")))
    wait_for(lambda: "no GenAI span among them" in fetch(sidecar, "/").body, "the hint")


def test_under_load_the_list_says_that_it_is_a_sample_and_the_overview_is_exact(start_sidecar):
    sidecar = fill(start_sidecar(), healthy(9999))
    assert "This is a sample" not in fetch(sidecar, "/traces").body
    sidecar.send(merged(*map(healthy, range(1, 2001))))
    sidecar.wait_for_metric("spanwarden_traces_total", 2001)
    assert "This is a sample" in fetch(sidecar, "/traces").body
    assert "2,001 conformant" in fetch(sidecar, "/").body


def test_a_history_that_cannot_be_opened_stops_nothing_else(start_sidecar):
    sidecar = start_sidecar()
    sidecar.stop()
    (sidecar.data_dir / "history.db").unlink(missing_ok=True)
    (sidecar.data_dir / "history.db").mkdir()
    fill(sidecar.start(), greeting())
    assert "The history cannot be read" in fetch(sidecar, "/").body
    assert (fetch(sidecar, "/traces").code, fetch(sidecar, "/redaction").code) == (503, 200)
    assert sidecar.metric("spanwarden_history_traces_total", outcome="failed") == 1
    assert sidecar.stop() == 0


def test_traces_still_open_at_shutdown_are_there_after_a_restart(start_sidecar):
    sidecar = start_sidecar(audit={"settle": "1h"})
    sidecar.send(refund())
    sidecar.stop()
    assert listed(sidecar.start(), "") == [2]
    suggested = re.findall("<datalist.*?</datalist>", fetch(sidecar, "/traces").body)
    assert [re.findall('value="(.*?)"', each) for each in suggested] == [
        ["billing", "support"],
        ["refunds", "router"],
    ]


def test_the_list_narrows_to_the_traces_that_a_monitor_scored(start_sidecar):
    monitor = {
        "name": "tools",
        "sample_percent": 100,
        "metrics": ["tool_success"],
        "filter": {"agent": "ref*"},
    }
    sidecar = fill(start_sidecar(monitors=[monitor]), healthy(1), refund())
    assert listed(sidecar, "monitor=tools") == []
    fetch(sidecar, "/monitors/tools/run", bearer(admin_token(sidecar)), {})
    wait_for(lambda: listed(sidecar, "monitor=Tools") == [2], "the score")


def test_no_page_holds_content_of_the_captures(start_sidecar):
    sidecar = start_sidecar(redaction={"allow": [{"content": ["all"], "when": {"tool": "*"}}]})
    for name in captures.CAPTURES:
        for signal, data in captures.requests(name):
            sidecar.send(data, signal=signal)
    sidecar.stop()
    sidecar.start()
    for signal, data in captures.requests("pydantic-ai"):
        sidecar.send(data, signal=signal)
    pending, pages = ["/", "/traces", "/conversations", "/redaction"], {}
    while pending:
        path = pending.pop()
        if path not in pages:
            reply = pages[path] = fetch(sidecar, path)
            assert (reply.code, captures.MARKER.decode() in reply.body.lower()) == (200, False), path
            pending += re.findall(r'href="(/traces/\w+|/conversation\?id=[^"&#]+)', reply.body)
    assert len(pages) > 30
    assert "redaction: {allow: [{content: [input_messages], when: {service: " in pages["/redaction"].body


def test_advice_is_told_apart_from_violations(sidecar):
    headings = [
        re.findall(r">(Violations|Advice)<", fetch(sidecar, f"/traces/{hex_id(n)}").body) for n in (2, 3)
    ]
    assert headings == [["Violations", "Advice"], ["Advice"]]


def test_the_overview_shows_what_waits_in_the_hold_the_quarantine_and_the_vault(start_sidecar, tmp_path):
    vault = {"path": str(tmp_path), "encryption": "none", "store": [{"content": "all"}]}
    sidecar = fill(start_sidecar(audit={"on_violation": "quarantine"}, vault=vault), refund())
    sidecar.send(traces(chat(0xAB, {"gen_ai.system_instructions": "Be brief."})))
    sidecar.wait_for_metric("spanwarden_quarantine_spans", 5)
    page = fetch(sidecar, "/").body
    for line in ("1 span waiting for repair or a verdict", "5 spans; see", "1 reference set"):
        assert line in page
