"""Runs Spanwarden, or the Collector with some processors, between the sender and the sink."""

import asyncio
import contextlib
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.collector import BINARY
from tests.support.tools import free_port

WELL_KNOWN = [
    "gen_ai.input.messages",
    "gen_ai.output.messages",
    "gen_ai.system_instructions",
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.call.result",
]
_DELETIONS = {
    f"{signal}_statements": [f'delete_key({context}.attributes, "{key}")' for key in WELL_KNOWN]
    for signal, context in (("trace", "span"), ("log", "log"), ("metric", "datapoint"))
}
# The Collector's stock ways to get rid of the five attributes. The redaction processor can only mask them.
BASELINES = {
    "attributes": {"attributes": {"actions": [{"key": key, "action": "delete"} for key in WELL_KNOWN]}},
    "transform": {"transform": _DELETIONS},
    "redaction": {
        "redaction": {"allow_all_keys": True, "blocked_key_patterns": WELL_KNOWN, "summary": "silent"}
    },
}


class Contender:
    def __init__(self, name):
        self.name = name
        self.ports = {"grpc": free_port(), "http": free_port()}
        self.process = None

    @contextlib.contextmanager
    def running(self, protocol, sink_port):
        with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
            command, config = self.command(Path(folder), protocol, sink_port)
            Path(folder, "config.yaml").write_text(yaml.safe_dump(config))
            self.process = subprocess.Popen(
                [*command, "--config", f"{folder}/config.yaml"], stdout=log, stderr=log
            )
            try:
                while not self.listens():
                    if self.process.poll() is not None:
                        sys.exit(f"{self.name} stopped:\n{Path(log.name).read_text()}")
                    time.sleep(0.01)
                yield self
            finally:
                self.process.kill()
                self.process.wait()

    def listens(self):
        with contextlib.suppress(OSError):
            for port in self.ports.values():
                socket.create_connection(("127.0.0.1", port)).close()
            return True
        return False

    def cpu_seconds(self):
        times = psutil.Process(self.process.pid).cpu_times()
        return times.user + times.system

    def mebibytes(self):
        return psutil.Process(self.process.pid).memory_info().rss / 2**20

    async def finish(self, traces):
        """Waits for work that goes on after the acknowledgement."""


class Collector(Contender):
    def __init__(self, name, processors):
        super().__init__(name)
        self.processors = processors

    def command(self, _folder, protocol, sink_port):
        # With no queue it acknowledges what the sink took, as Spanwarden does.
        exporter = {
            "endpoint": f"http://127.0.0.1:{sink_port}",
            "compression": "none",
            "tls": {"insecure": True},
            "sending_queue": {"enabled": False},
        }
        protocols = {name: {"endpoint": f"127.0.0.1:{port}"} for name, port in self.ports.items()}
        protocols["grpc"]["max_recv_msg_size_mib"] = 20
        route = {
            "receivers": ["otlp"],
            "processors": list(self.processors),
            "exporters": [f"otlp_{protocol}"],
        }
        pipelines = {signal: dict(route) for signal in ("traces", "logs", "metrics")}
        return [BINARY], {
            "receivers": {"otlp": {"protocols": protocols}},
            "processors": self.processors,
            "exporters": {f"otlp_{protocol}": exporter},
            "service": {"pipelines": pipelines, "telemetry": {"metrics": {"level": "none"}}},
        }


class Spanwarden(Contender):
    def __init__(self, name="Spanwarden", config=None):
        """`config` is a mapping, or a function from a scratch folder to one."""
        super().__init__(name)
        self.config = config or {}
        self.ports["metrics"] = free_port()

    def command(self, folder, protocol, sink_port):
        config = self.config(folder) if callable(self.config) else self.config
        # Only the waits are shorter than by default, so that a round need not idle until its traces close.
        wait = config.get("audit", {}).get("settle", "1s")
        config = config | {"audit": {"settle": wait, "idle_timeout": wait} | config.get("audit", {})}
        config["listen"] = {"console": "127.0.0.1:0"} | config.get("listen", {})
        config["upstream"] = {"endpoint": f"http://127.0.0.1:{sink_port}", "protocol": protocol}
        flags = [f"--{name}=127.0.0.1:{port}" for name, port in self.ports.items()]
        return [sys.executable, "-m", "spanwarden", "serve", *flags, f"--data-dir={folder / 'data'}"], config

    def total(self, metric):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.ports['metrics']}/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        return sum(sample.value for family in families for sample in family.samples if sample.name == metric)

    async def finish(self, traces):
        await asyncio.sleep(1.5)  # Each scrape counts as the sidecar's work, so one should be enough.
        for _ in range(60):
            if (verdicts := self.total("spanwarden_traces_total")) >= traces:
                break
            await asyncio.sleep(0.6)
        if verdicts != traces:
            sys.exit(f"{self.name} gave {verdicts:.0f} verdicts for {traces} traces")


class Processor(Spanwarden):
    """A Collector whose `spanwarden` processor calls a sidecar. Its CPU time is that of both."""

    def __init__(self):
        super().__init__("processor")
        settings = {"endpoint": f"127.0.0.1:{self.ports['grpc']}", "tls": {"insecure": True}}
        self.collector = Collector("the processor's Collector", {"spanwarden": settings})

    @contextlib.contextmanager
    def running(self, protocol, sink_port):
        with super().running(protocol, sink_port), self.collector.running(protocol, sink_port):
            self.ports |= self.collector.ports
            yield self

    def cpu_seconds(self):
        return super().cpu_seconds() + self.collector.cpu_seconds()
