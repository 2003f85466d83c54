"""Runs a real `spanwarden serve` process on free ports."""

import http.client
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import grpc
import pytest
import yaml
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from prometheus_client.parser import text_string_to_metric_families

from spanwarden.otlp.messages import REQUESTS
from spanwarden.otlp.signals import TRACES
from tests.support.forks import Fork
from tests.support.tools import wait_for

PROTOBUF = {"Content-Type": "application/x-protobuf"}

_DEFAULTS = {
    "listen": dict.fromkeys(("grpc", "http", "metrics", "console"), "127.0.0.1:0"),
    "audit": {"settle": "50ms"},
}
_RETRYABLE = ("UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", 429, 502, 503, 504)


@dataclass
class Reply:
    """`code` is an HTTP status or the name of a gRPC code. `headers` has gRPC's trailers, in lower case."""

    code: int | str
    body: bytes
    headers: dict

    @property
    def ok(self):
        return self.code in (200, "OK")

    @property
    def retryable(self):
        hinted = self.code == "RESOURCE_EXHAUSTED" and "google.rpc.retryinfo-bin" in self.headers
        return self.code in _RETRYABLE or hinted

    @property
    def message(self):
        return Status.FromString(self.body).message

    @property
    def partial_success(self):
        return ExportTraceServiceResponse.FromString(self.body).partial_success


class Sidecar:
    """`grpc`, `http` and `metrics` are URLs. `config` is a dict in the form of the file."""

    def __init__(self, folder, config=None, flags=(), env=None):
        self.folder = folder
        self.data_dir = folder / "data"
        self.config_file = folder / "spanwarden.yaml"
        self._arguments = ["serve", "--config", self.config_file, *flags]
        self._log = folder / "spanwarden.log"
        self.command = [sys.executable, "-m", "spanwarden", *self._arguments]
        self.env = env or {}
        self.process = None
        self.write_config(config or {})

    def write_config(self, config):
        whole = {"data_dir": str(self.data_dir), **config}
        for section, defaults in _DEFAULTS.items():
            whole[section] = defaults | config.get(section, {})
        self.config_file.write_text(yaml.safe_dump(whole))

    def start(self, **options):
        """Starts a new interpreter, on new ports and with a new log. `options` go to Popen."""
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=os.environ | self.env, **options
            )
        return self._when_ready()

    def fork(self):
        """Starts it at a fraction of the cost. tests/support/forks.py says when that will not do."""
        self._log.write_bytes(b"")
        self.process = Fork(self._arguments, self._log, self._log)
        return self._when_ready()

    def _when_ready(self):
        for name, address in re.findall(r"(\w+)=(\S+)", self.wait_for_log(" is ready")):
            setattr(self, name, f"http://{address}")
        return self

    def stop(self):
        """Stops it with SIGTERM, and returns its exit status."""
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def reload(self, config=None):
        """Returns once the reload has succeeded or failed."""
        before = self.metric("spanwarden_config_reloads_total")
        if config is not None:
            self.write_config(config)
        self.process.send_signal(signal.SIGHUP)
        self.wait_for_metric("spanwarden_config_reloads_total", before + 1)

    def log(self):
        return self._log.read_text()

    def wait_for_log(self, text):
        """The first line that holds the text."""

        def find():
            alive = self.process.poll() is None
            line = next((line for line in self.log().split("\n")[:-1] if text in line), None)
            assert line or alive, f"the sidecar stopped:\n{self.log()}"
            return line

        return wait_for(find, f"{text!r} in the sidecar's log")

    def get(self, path):
        return request(self.metrics + path, "GET")

    def samples(self, name):
        """The samples of one metric, each with `labels` and `value`."""
        families = text_string_to_metric_families(self.get("/metrics").body.decode())
        return [sample for family in families for sample in family.samples if sample.name == name]

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        return sum(sample.value for sample in self.samples(name) if labels.items() <= sample.labels.items())

    def wait_for_metric(self, name, at_least=1, **labels):
        wait_for(lambda: self.metric(name, **labels) >= at_least, f"{name} {labels} to reach {at_least}")
        return self.metric(name, **labels)

    def send(self, message, via="http", *, signal=None, headers=None, timeout=30, tls=None, **options):
        """Sends a protobuf request, or bytes, once. `tls` is an SSLContext, or gRPC credentials."""
        signal = signal or next((s for s, kind in REQUESTS.items() if isinstance(message, kind)), TRACES)
        data = message if isinstance(message, bytes) else message.SerializeToString()
        if via == "http":
            url = self.http + signal.http_path
            return request(url, "POST", data, PROTOBUF | (headers or {}), timeout, tls)
        target, no_proxy = urlsplit(self.grpc).netloc, [("grpc.enable_http_proxy", 0)]
        metadata = [(name.lower(), value) for name, value in (headers or {}).items()]
        with (
            grpc.secure_channel(target, tls, no_proxy)
            if tls
            else grpc.insecure_channel(target, no_proxy) as channel
        ):
            export = channel.unary_unary(f"/{signal.grpc_service}/Export")
            try:
                return Reply("OK", export(data, timeout=timeout, metadata=metadata, **options), {})
            except grpc.RpcError as error:
                status = Status(message=error.details()).SerializeToString()
                return Reply(error.code().name, status, dict(error.trailing_metadata()))

    def written(self, but=()):
        """Every byte in the data directory, except in files whose names start with one of `but`."""
        contents = []
        for path in sorted(self.data_dir.rglob("*")):
            if path.is_file() and not path.name.startswith(but):
                with suppress(FileNotFoundError):  # A running sidecar deletes journals and empty spools.
                    contents.append(path.read_bytes())
        return b"".join(contents)

    def peak_memory(self):
        """In MiB. Linux only."""
        with open(f"/proc/{self.process.pid}/status") as status:
            return int(re.search(r"VmHWM:\s+(\d+)", status.read())[1]) / 1024


def request(url, method, body=None, headers=None, timeout=30, tls=None):
    """One HTTP request. A body that is an iterator is sent in chunks."""
    parts = urlsplit(url)
    if tls:
        connection = http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=tls)
    else:
        connection = http.client.HTTPConnection(parts.netloc, timeout=timeout)
    try:
        connection.request(method, parts.path, body, headers or {})
        response = connection.getresponse()
        return Reply(response.status, response.read(), {k.lower(): v for k, v in response.getheaders()})
    finally:
        connection.close()


@pytest.fixture
def start_sidecar(tmp_path_factory):
    """Starts sidecars that are killed with the test. Keywords are sections of the config file.

    Each is a fork, unless `env` is given, even an empty one. A restart is always a new interpreter.
    """
    started = []

    def start(*flags, env=None, **config):
        started.append(Sidecar(tmp_path_factory.mktemp("sidecar"), config, flags, env))
        return started[-1].fork() if env is None else started[-1].start()

    yield start
    for sidecar in started:
        sidecar.kill()
    for sidecar in started:
        assert "internal error" not in sidecar.log()
        assert "Traceback" not in sidecar.log()
