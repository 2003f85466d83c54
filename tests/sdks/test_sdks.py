"""The official SDKs, set up by the standard variables, send through the sidecar to the real Collector."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from spanwarden.otlp.signals import LOGS, METRICS, SIGNALS
from tests.support.builders import plain
from tests.support.tools import missing, require

HERE = Path(__file__).parent
SECRET = "zq7secret"


def run_app(command, **settings):
    """Returns the id of the trace that it sent."""
    env = os.environ | {f"OTEL_EXPORTER_OTLP_{name.upper()}": value for name, value in settings.items()}
    result = subprocess.run([*command, SECRET], env=env, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


def check_run_arrived_clean(collector, sidecar, trace_id):
    chat, agent = collector.received(at_least=2)
    assert (chat.name, agent.name) == ("chat small", "invoke_agent router")
    assert (chat.trace_id.hex(), chat.parent_span_id) == (trace_id, agent.span_id)
    assert chat.status.code == agent.status.code == chat.status.STATUS_CODE_ERROR
    attributes = plain(chat.attributes)
    assert (attributes["gen_ai.usage.input_tokens"], attributes["gen_ai.request.temperature"]) == (12, 0.5)
    assert "Error" in plain(chat.events[0].attributes)["exception.type"]
    for signal in SIGNALS.values():
        assert SECRET not in str(collector.requests(signal))
    assert sidecar.wait_for_metric("spanwarden_traces_total", verdict="CONFORMANT", service="support") == 1


@pytest.mark.parametrize(
    ("protocol", "compression"), [("grpc", "gzip"), ("http/protobuf", "none"), ("http/protobuf", "deflate")]
)
def test_the_python_sdk(start_collector, start_sidecar, protocol, compression):
    collector = start_collector()
    sidecar = start_sidecar("--upstream", collector.grpc)
    endpoint = sidecar.grpc if protocol == "grpc" else sidecar.http
    command = [sys.executable, HERE / "send.py"]
    trace_id = run_app(command, endpoint=endpoint, protocol=protocol, compression=compression)
    [event] = collector.received(LOGS, at_least=1)
    assert (event.event_name, event.trace_id.hex()) == ("gen_ai.user.message", trace_id)
    [metric] = collector.received(METRICS, at_least=1)
    assert metric.histogram.data_points[0].sum == 12
    check_run_arrived_clean(collector, sidecar, trace_id)


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_the_node_sdk(start_collector, start_sidecar, compression):
    node = require("node")
    if not (HERE / "node" / "node_modules").exists():
        missing("the Node SDK is not installed: run `npm ci` in tests/sdks/node")
    collector = start_collector()
    sidecar = start_sidecar(upstream={"endpoint": collector.http, "protocol": "http"})
    trace_id = run_app([node, HERE / "node" / "send.js"], endpoint=sidecar.http, compression=compression)
    check_run_arrived_clean(collector, sidecar, trace_id)
