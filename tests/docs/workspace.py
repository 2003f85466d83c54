"""A scratch folder in which a page's examples run, with every address moved to a free port on loopback."""

import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from tests.support import captures
from tests.support.sidecar import request
from tests.support.tools import ROOT, free_port, wait_for

_THIS_MACHINE = r"127\.0\.0\.1|0\.0\.0\.0|localhost"
_ADDRESS = re.compile(rf"(?<=://)[\w.-]+(:\d+)?|({_THIS_MACHINE}):\d+")
_BUCKET = re.compile(r"\b(?:s3|gs)://")
_LISTENERS = {"GRPC": 4317, "HTTP": 4318, "METRICS": 9464, "CONSOLE": 9465}
# The commands that keep running, and what each prints once it is ready.
_SERVERS = {
    "spanwarden serve": " is ready",
    "demo --serve": "http://",
    "otelcol-contrib": "Everything is ready",
}

# The Collector would serve its own metrics on port 8888, which may be taken.
_PROGRAMS = {
    "spanwarden": f'"{sys.executable}" -m spanwarden',
    "otelcol-contrib": f'"{ROOT}/build/otelcol" --set service.telemetry.metrics.level=none',
}


class Workspace:
    def __init__(self, folder):
        self.folder = folder
        self.placeholders = {}
        """Text in the page's commands that stands for something else, such as a trace id."""
        self._ports = defaultdict(free_port)
        self._servers = {}
        self._exports = []
        programs = folder / ".venv" / "bin"
        for name, command in _PROGRAMS.items():
            self.write(programs / name, f'#!/bin/sh\nexec {command} "$@"\n').chmod(0o700)
        self.env = os.environ | {
            "PATH": os.pathsep.join([str(programs), str(Path(sys.executable).parent), os.environ["PATH"]]),
            "SPANWARDEN_DATA_DIR": str(folder / "default-data"),
            "SPANWARDEN_AUDIT_SETTLE": "50ms",
            "COLLECTOR_QUEUE_DIR": str(folder / "queue"),
            "BACKEND_ENDPOINT": self.localise("https://backend"),
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.localise("http://127.0.0.1:4317"),
            "no_proxy": "*",
        }
        for name, port in _LISTENERS.items():
            self.env[f"SPANWARDEN_{name}"] = self.localise(f"127.0.0.1:{port}")
        self._copy_the_repository()

    def _copy_the_repository(self):
        shutil.copytree(captures.FOLDER, self.folder / "tests" / "captures")
        for source in [*ROOT.glob("collector-config/**/*.yaml"), *ROOT.glob("deploy/spanwarden/*")]:
            text = source.read_text(encoding="utf-8")
            # The generated processor has no address, but has patterns that look like one.
            self.write(source.relative_to(ROOT), text if source.stem == "processors" else self.localise(text))

    def localise(self, text):
        """A bucket becomes a folder. One example address always becomes the same free port."""

        def moved(address):
            return f"127.0.0.1:{self._ports[re.sub(_THIS_MACHINE, '', address[0])]}"

        return _ADDRESS.sub(moved, _BUCKET.sub(f"{self.folder}/", text))

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def run(self, command):
        """Returns the exit status and the output. A server is left running, and counts as status 0."""
        for placeholder, value in self.placeholders.items():
            command = command.replace(placeholder, value)
        command = self.localise(command)
        if command.startswith("export "):
            self._exports.append(command)
        ready = next((ready for server, ready in _SERVERS.items() if server in command), None)
        if ready:
            return 0, self._start(command.removesuffix("&"), ready)
        process = self._spawn(command, subprocess.PIPE)
        try:
            output, _ = process.communicate(timeout=120)
        finally:
            process.kill()
        return process.returncode, output

    def _spawn(self, command, output):
        return subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", "\n".join([*self._exports, command])],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )

    def _start(self, command, ready):
        """It replaces an earlier server of its kind, unless it has a metrics port of its own."""
        place = (ready, *re.findall(r"--metrics (\S+)", command))
        self._stop(place)
        log = self.folder / f"server-{len(list(self.folder.glob('server-*')))}.log"
        with log.open("w") as output:
            process = self._spawn(f"exec env {command}", output)
        self._servers[place] = process, log
        wait_for(lambda: ready in log.read_text() or process.poll() is not None, command, timeout=60)
        assert process.poll() is None, f"{command}\n{log.read_text()}"
        return log.read_text()

    def _stop(self, place):
        if place in self._servers:
            process, log = self._servers.pop(place)
            process.terminate()
            try:
                assert process.wait(30) == 0, log.read_text()
            finally:
                process.kill()

    def close(self):
        """Every server must stop cleanly."""
        try:
            for place in reversed(list(self._servers)):
                self._stop(place)
        finally:
            for process, _ in self._servers.values():
                process.kill()

    def has_sidecar(self):
        return (_SERVERS["spanwarden serve"],) in self._servers

    def send(self, signal, body, content_type="application/x-protobuf"):
        url = self.localise("http://127.0.0.1:4318") + signal.http_path
        assert request(url, "POST", body, {"Content-Type": content_type}).ok

    def metric(self, name):
        """The sum of the sidecar's series whose line starts with `name`."""
        lines = request(self.localise("http://127.0.0.1:9464/metrics"), "GET").body.decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))
