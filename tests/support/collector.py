"""Runs the real OpenTelemetry Collector that `make collector` builds."""

import socket
import subprocess

import pytest
import yaml

from spanwarden.otlp.messages import REQUESTS
from spanwarden.otlp.signals import SIGNALS, TRACES
from tests.support import builders
from tests.support.tools import ROOT, free_port, missing, wait_for

BINARY = ROOT / "build" / "otelcol"


def collector_binary():
    if not BINARY.exists():
        missing("build/otelcol is not built: install Go and run `make collector`")
    return BINARY


class Collector:
    """Receives OTLP at `grpc` and `http` (URLs) and writes each signal to a file that `received` reads."""

    def __init__(self, folder):
        self.folder = folder
        self.grpc_port, self.http_port = free_port(), free_port()
        self.grpc = f"http://127.0.0.1:{self.grpc_port}"
        self.http = f"http://127.0.0.1:{self.http_port}"
        self.process = None
        protocols = {
            "grpc": {"endpoint": f"127.0.0.1:{self.grpc_port}"},
            "http": {"endpoint": f"127.0.0.1:{self.http_port}"},
        }
        output = {"format": "proto", "append": True, "flush_interval": "20ms"}
        self.config = {
            "receivers": {"otlp": {"protocols": protocols}},
            "exporters": {f"file/{name}": {"path": str(folder / name), **output} for name in SIGNALS},
            "service": {
                "telemetry": {"metrics": {"level": "none"}},
                "pipelines": {
                    name: {"receivers": ["otlp"], "exporters": [f"file/{name}"]} for name in SIGNALS
                },
            },
        }

    def start(self, *flags):
        """Also starts it again after `stop`, on the same ports and files."""
        config = self.folder / "config.yaml"
        config.write_text(yaml.safe_dump(self.config))
        with (self.folder / "log").open("ab") as log:
            command = [collector_binary(), "--config", config, *flags]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)
        wait_for(self._listens, "the Collector to listen")

    def _listens(self):
        assert self.process.poll() is None, f"the Collector stopped:\n{self.log()}"
        for port in (self.grpc_port, self.http_port):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)):
                    return False
        return True

    def stop(self):
        """Stops it gracefully, so that its files are complete."""
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(20)
            finally:
                self.process.kill()

    def log(self):
        return (self.folder / "log").read_text()

    def requests(self, signal=TRACES):
        """The requests that it has written so far, as protobuf objects."""
        path = self.folder / signal.name
        data = path.read_bytes() if path.exists() else b""
        found, at = [], 0
        while (end := at + 4 + int.from_bytes(data[at : at + 4])) <= len(data):
            found.append(REQUESTS[signal].FromString(data[at + 4 : end]))
            at = end
        return found

    def received(self, signal=TRACES, at_least=0):
        """The spans, log records or metrics that it has written, once there are `at_least` that many."""

        def so_far():
            return [record for request in self.requests(signal) for record in builders.records(request)]

        wait_for(lambda: len(so_far()) >= at_least, f"{at_least} records of {signal.name} at the Collector")
        return so_far()


def _merge(base, changes):
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            _merge(base[key], value)
        else:
            base[key] = value


@pytest.fixture
def start_collector(tmp_path_factory):
    """Starts Collectors that stop with the test. `config` is merged into the one that Collector describes."""
    collector_binary()
    started = []

    def start(config=None, flags=()):
        collector = Collector(tmp_path_factory.mktemp("collector"))
        _merge(collector.config, config or {})
        started.append(collector)
        collector.start(*flags)
        return collector

    yield start
    for collector in started:
        collector.stop()
