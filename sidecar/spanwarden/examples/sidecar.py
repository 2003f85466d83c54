"""Runs a throwaway sidecar, with default settings, that writes its clean output to files."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from spanwarden.errors import UserError

_FREE_PORT = "127.0.0.1:0"


@dataclass(frozen=True)
class LocalSidecar:
    addresses: dict[str, str]
    """The host and port of each listener, by its name in the config."""
    data_dir: Path

    def samples(self) -> list[Sample]:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.addresses['metrics']}/metrics", timeout=10) as reply:
            families = text_string_to_metric_families(reply.read().decode())
            return [sample for family in families for sample in family.samples]

    def written(self) -> list[bytes]:
        """The clean traces, as lines of OTLP/JSON."""
        paths = sorted(self.data_dir.rglob("*traces.jsonl"))
        return [line for path in paths for line in path.read_bytes().splitlines()]


@contextmanager
def local_sidecar(**sections: object) -> Iterator[LocalSidecar]:
    with tempfile.TemporaryDirectory(prefix="spanwarden-") as folder:
        config = Path(folder, "config.yaml")
        listen = dict.fromkeys(("grpc", "http", "metrics", "console"), _FREE_PORT)
        settings = {"data_dir": "data", "listen": listen, "audit": {"settle": "100ms"}}
        config.write_text(json.dumps(settings | sections))
        # The user's own settings could send the examples to a real backend.
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("SPANWARDEN_")
        }
        command = [sys.executable, "-P", "-m", "spanwarden", "serve", "--config", str(config)]
        log = Path(folder, "log")
        with log.open("wb") as output, subprocess.Popen(command, env=environment, stderr=output) as process:
            try:
                yield LocalSidecar(_wait_until_ready(process, log), Path(folder, "data"))
            finally:
                process.terminate()


def _wait_until_ready(process: subprocess.Popen[bytes], log: Path) -> dict[str, str]:
    while process.poll() is None:
        if ready := re.search(r" is ready.*\n", log.read_text()):
            return dict(re.findall(r"(\w+)=(\S+)", ready[0]))
        time.sleep(0.02)
    raise UserError(f"the sidecar did not start: {log.read_text().strip()}")
