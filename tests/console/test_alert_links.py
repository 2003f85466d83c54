"""The link in each shipped alert, filled in from a sidecar's series, opens the traces that were counted."""

import re
from collections import Counter
from urllib.parse import quote_plus

import pytest

from tests.audit.support import AGENT, agent, chat, tool
from tests.console.support import fetch, hostile, refund
from tests.deploy.support import DEPLOY, load
from tests.support import captures
from tests.support.builders import traces
from tests.support.sidecar import Sidecar
from tests.support.tools import wait_for

LINKS = {
    rule["alert"]: rule["annotations"]["console"].partition("}}")[2]
    for group in load(DEPLOY / "prometheus" / "rules" / "audit.yaml")["groups"]
    for rule in group["rules"]
    if "console" in rule.get("annotations", {})
}
SERIES = {
    "SpanwardenViolation": ("spanwarden_violations_total", {}),
    "SpanwardenViolationRate": ("spanwarden_violations_total", {}),
    "SpanwardenFailedRuns": ("spanwarden_agent_runs_total", {"outcome": "failed"}),
    "SpanwardenIncompleteTraces": ("spanwarden_traces_total", {"verdict": "INCOMPLETE"}),
}
ODD_NAMES = ["a&b c+d%20", "größe\t注文\n", "long-" * 60, " padded ", None]


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    sidecar = Sidecar(tmp_path_factory.mktemp("sidecar"), {"audit": {"idle_timeout": "1s"}}).start()
    for name in captures.CAPTURES:
        for signal, data in captures.requests(name):
            sidecar.send(data, signal=signal)
    sidecar.send(refund())
    sidecar.send(hostile())
    for number, name in enumerate(ODD_NAMES):
        root = agent(None, {AGENT: name}, trace=10 + number, failed="Timeout")
        sidecar.send(traces(root, tool(root, None), chat(0xAB, trace=20 + number), service=name))
    wait_for(lambda: not sidecar.metric("spanwarden_open_traces"), "every trace to close")
    yield sidecar
    sidecar.kill()


def filled_in(link, labels):
    return re.sub(r"{{ urlquery \$labels\.(\w+) }}", lambda name: quote_plus(labels[name[1]]), link)


@pytest.mark.parametrize("alert", LINKS)
def test_the_link_lists_the_counted_traces(sidecar, alert):
    name, wanted = SERIES[alert]
    counts = Counter()
    for sample in sidecar.samples(name):
        if sample.value and wanted.items() <= sample.labels.items():
            counts[filled_in(LINKS[alert], sample.labels)] += sample.value
    listed = Counter({path: fetch(sidecar, path).body.count('href="/traces/') for path in counts})
    assert len(counts) >= len(ODD_NAMES)
    # A trace is also found by the agents that took part in it, not only by the one whose run failed.
    assert listed >= counts if "&agent=" in LINKS[alert] else listed == counts
