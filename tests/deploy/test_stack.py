"""The whole stack as processes: example agent, sidecar, Collector and Prometheus."""

import json
import os
import re
import subprocess
import sys

from spanwarden.examples.conversations import SECRET
from tests.deploy.support import DEPLOY, free_address, load, shipped_collector, shipped_prometheus
from tests.support.tools import wait_for

SPANS_A_RUN = 6
GRAFANA_VARIABLES = {"$job": "spanwarden", "$service": ".*", "$__rate_interval": "1m", "$__range": "1h"}


def run_agent(sidecar, runs, broken_percent):
    options = [f"--runs={runs}", f"--broken-percent={broken_percent}", "--interval=0"]
    env = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": sidecar.http}
    subprocess.run([sys.executable, DEPLOY / "example_agent.py", *options], env=env, check=True)


def dashboard_queries():
    dashboard = json.loads((DEPLOY / "grafana" / "dashboards" / "spanwarden.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])]
    queries = [query for query in queries if "canary" not in query or "$job" in query]  # None runs here.
    variables = [
        variable["query"] for variable in dashboard["templating"]["list"] if variable["type"] == "query"
    ]
    queries += [re.sub(r"label_values\((.*), (\w+)\)", r"\1 and on (\2) \1", query) for query in variables]
    return [re.sub(r"\$\w+", lambda name: GRAFANA_VARIABLES[name[0]], query) for query in queries]


def test_healthy_runs_are_quiet_and_broken_runs_fire_the_alert(tmp_path, start_collector, start_sidecar):
    backend, address = start_collector(), free_address()
    sidecar = start_sidecar("--upstream", f"http://{address}", **load(DEPLOY / "spanwarden" / "config.yaml"))
    with (
        shipped_collector(tmp_path, address, backend.http),
        shipped_prometheus(tmp_path, sidecar.metrics.removeprefix("http://")) as prometheus,
    ):
        run_agent(sidecar, runs=6, broken_percent=0)
        spans = backend.received(at_least=6 * SPANS_A_RUN)
        assert not any(SECRET in str(span) for span in spans)
        wait_for(lambda: prometheus.query("sum(spanwarden:traces:recent) == 6"), "the verdicts")
        # A pending alert counts too. Those about silence were pending until the first run.
        wait_for(lambda: not prometheus.get("alerts")["alerts"], "every alert to be quiet")
        assert not prometheus.query('count_over_time(ALERTS{alertstate="firing"}[1h])')

        run_agent(sidecar, runs=1, broken_percent=100)
        firing = wait_for(
            lambda: [alert for alert in prometheus.get("alerts")["alerts"] if alert["state"] == "firing"],
            "an alert",
        )
        (alert,) = firing
        assert alert["labels"]["alertname"] == "SpanwardenViolation"
        link = "http://localhost:9465/traces?rule=FRAGMENTED_CONVERSATION&service=billing"
        assert alert["annotations"]["console"] == link

        rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
        assert [rule for rule in rules if rule["health"] != "ok"] == []
        for query in dashboard_queries():
            wait_for(lambda query=query: prometheus.query(query), f"data from {query}")
