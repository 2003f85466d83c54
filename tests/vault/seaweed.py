"""A real S3 server on loopback: SeaweedFS, with made-up credentials and no telemetry."""

import json
import socket
import subprocess
from contextlib import ExitStack

from tests.support.tools import require, wait_for

BUCKET = "content"
# Keeps the AWS libraries from looking for credentials, or a region, anywhere else.
ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    "AWS_DEFAULT_REGION": "us-east-1",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


class Seaweed:
    """The S3 gateway is a process of its own, as it restarts in a moment and the servers behind it do not."""

    def __init__(self, folder):
        self.folder = folder
        self._servers = self._gateway = None
        with ExitStack() as stack:
            sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in _PORTS]
            self.ports = {name: each.getsockname()[1] for name, each in zip(_PORTS, sockets, strict=True)}
        endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.options = {"endpoint_url": endpoint, "key": "test-key", "secret": "test-secret"}
        credentials = [{"accessKey": "test-key", "secretKey": "test-secret"}]
        identity = {
            "name": "tests",
            "credentials": credentials,
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def start(self):
        """Also ends an outage."""
        own = {name: f"-{name}={port}" for name, port in self.ports.items()}
        self._servers = self._servers or self._run(
            *["server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false", "-filer"],
            *["-master.volumeSizeLimitMB=64", "-volume.max=30", "-volume.preStopSeconds=0"],
            *["-master.electionTimeout=100ms", "-master.heartbeatInterval=50ms"],
            *[flag for name, flag in own.items() if not name.startswith("s3")],
        )
        wait_for(lambda: self._listens("filer.port.grpc"), "SeaweedFS's filer", timeout=90)
        self._gateway = self._run(
            *["s3", "-config=s3.json", "-port.iceberg=0"],
            f"-filer=127.0.0.1:{self.ports['filer.port']}.{self.ports['filer.port.grpc']}",
            *[flag.replace("s3.", "") for name, flag in own.items() if name.startswith("s3")],
        )
        wait_for(self._takes_objects, "SeaweedFS", timeout=90)
        return self

    def go_down(self):
        self._gateway.kill()
        self._gateway.wait()
        self._gateway = None

    def kill(self):
        for process in filter(None, (self._gateway, self._servers)):
            process.kill()
            process.wait()

    def files(self):
        import s3fs

        retries = {"retries": {"total_max_attempts": 1}}
        return s3fs.S3FileSystem(**self.options, config_kwargs=retries, use_listings_cache=False)

    def _run(self, command, *flags):
        with (self.folder / "log").open("ab") as log:
            arguments = [require("weed"), command, "-ip.bind=127.0.0.1", *flags]
            return subprocess.Popen(arguments, cwd=self.folder, stdout=log, stderr=log)

    def _listens(self, port):
        for process in filter(None, (self._gateway, self._servers)):
            assert process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.ports[port])) == 0

    def _takes_objects(self):
        if not self._listens("s3.port"):
            return False
        try:
            files = self.files()
            if not files.exists(BUCKET):
                files.mkdir(BUCKET)
            files.pipe(f"{BUCKET}/probe", b"x" * 10_000)
        except OSError:
            return False
        return True
