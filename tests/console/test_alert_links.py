"""Alerts, tiles and lists agree with the metrics, on traces with several agents and services."""

import html
import re
import time
from collections import Counter
from urllib.parse import quote_plus, urlencode

import pytest

from tests.audit.support import AGENT, CONVERSATION, agent, chat, tool
from tests.console.support import broken_in_billing, fetch, hostile, incomplete_in_web, refund, several_runs
from tests.deploy.support import DEPLOY, load
from tests.support import captures
from tests.support.builders import merged, traces
from tests.support.sidecar import Sidecar
from tests.support.tools import wait_for

LINKS = {
    rule["alert"]: link
    for path in sorted((DEPLOY / "prometheus" / "rules").glob("*.yaml"))
    for group in load(path)["groups"]
    for rule in group["rules"]
    if (link := rule.get("annotations", {}).get("console", "").partition("}}")[2]).startswith("/traces")
}
SERIES = {
    "SpanwardenViolation": ("spanwarden_violations_total", {}),
    "SpanwardenViolationRate": ("spanwarden_violations_total", {}),
    "SpanwardenFailedRuns": ("spanwarden_agent_runs_total", {"outcome": "failed"}),
    "SpanwardenIncompleteTraces": ("spanwarden_traces_total", {"verdict": "INCOMPLETE"}),
}
ODD_NAMES = ["a&b+c%20", "größe", "long-" * 40, "Billing", "web-api", None]
NOW = '{{ with query "time()" }}{{ . | first | value | printf "%.0f" }}{{ end }}'


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    sidecar = Sidecar(tmp_path_factory.mktemp("sidecar"), {"audit": {"idle_timeout": "1s"}}).fork()
    for name in captures.CAPTURES:
        for signal, data in captures.requests(name):
            sidecar.send(data, signal=signal)
    sidecar.send(merged(refund(), hostile(), several_runs(4), several_runs(5), incomplete_in_web(6)))
    sidecar.send(merged(*map(broken_in_billing, (7, 8, 9))))
    both = agent(None, {AGENT: "cart"}, trace=30)
    first = traces(both, tool(both, None, {AGENT: "cart"}), service="carts")
    sidecar.send(merged(first, traces(tool(both, None, {AGENT: "stock"}), service="stocks")))
    for number, name in enumerate(ODD_NAMES):
        own = {AGENT: name, CONVERSATION: f"odd-{number}"}
        root = agent(None, own, trace=10 + number, failed="Timeout")
        orphan = chat(0xAB, own | {AGENT: "router"}, trace=20 + number)
        sidecar.send(traces(root, tool(root, None, own), orphan, service=name))
    wait_for(lambda: not sidecar.metric("spanwarden_open_traces"), "every trace to close")
    yield sidecar
    sidecar.kill()


def filled_in(link, labels, now):
    """The link as Prometheus would write it."""
    link = re.sub(
        r'{{ urlquery \(?(?:or )?\$labels\.(\w+)(?: "(\w+)"\))? }}',
        lambda found: quote_plus(labels[found[1]] or found[2] or ""),
        link.replace(NOW, f"{now:.0f}"),
    )
    assert "{{" not in link
    return link


def total(sidecar, path):
    """The first number of a list's total. The rows are checked against its number of traces."""
    page = fetch(sidecar, path).body
    numbers = re.findall(r"\d+", re.search(r'total">\s*<b>(.*?)</b>', page, re.DOTALL)[1])
    assert page.count('href="/traces/') == min(int(numbers[-1]), 50), path
    return int(numbers[0])


@pytest.mark.parametrize("alert", LINKS)
def test_an_alerts_link_lists_what_was_counted_in_its_period(sidecar, alert):
    name, wanted = SERIES[alert]
    counts = Counter()
    for sample in sidecar.samples(name):
        if sample.value and wanted.items() <= sample.labels.items():
            link = filled_in(LINKS[alert], sample.labels, time.time() + 1)
            # The alerts add up a rule's reasons, of which a trace may have several.
            counts[f"{link}&reason={sample.labels.get('reason', '')}"] += sample.value
            labels = sample.labels
    assert len(counts) >= len(ODD_NAMES)
    assert {path: total(sidecar, path) for path in counts} == counts
    assert [total(sidecar, filled_in(LINKS[alert], labels, time.time() + off)) for off in (-900, 900)] == [
        0,
        0,
    ]


def tiles(sidecar, service):
    """By each tile's link, its number."""
    page = fetch(sidecar, "/?" + urlencode({"service": service})).body
    found = re.findall(r'<a href="(/traces[^"]*)">\s*<span>.*?</span>\s*<b[^>]*>(\d+)', page)
    return {html.unescape(link): int(number) for link, number in found}


@pytest.mark.parametrize(
    ("service", "expected"),
    [("web", [6, 2, 1, 6]), ("billing", [7, 4, 0, 0]), ("stocks", [1, 1, 0, 0]), ("Billing", [2, 1, 1, 1])],
)
def test_a_services_tiles_count_what_their_lists_show(sidecar, service, expected):
    """The tiles are the traces, those that violate a rule, the incomplete ones and the failed runs."""
    shown = tiles(sidecar, service)
    assert list(shown.values()) == [total(sidecar, link) for link in shown] == expected
    assert f'<option value="{service}">' in fetch(sidecar, "/").body


def test_the_tiles_of_all_services_are_the_metrics(sidecar):
    traces, conformant, incomplete = (
        sidecar.metric("spanwarden_traces_total", **labels)
        for labels in ({}, {"verdict": "CONFORMANT"}, {"verdict": "INCOMPLETE"})
    )
    failed = sidecar.metric("spanwarden_agent_runs_total", outcome="failed")
    shown = tiles(sidecar, "")
    expected = [traces, traces - conformant - incomplete, incomplete, failed]
    assert list(shown.values()) == [total(sidecar, link) for link in shown] == expected
