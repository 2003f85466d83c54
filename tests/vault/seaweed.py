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
    def __init__(self, folder):
        self.folder = folder
        self.process = None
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
        flags = [
            *["-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"],
            *["-master.volumeSizeLimitMB=64", "-volume.max=30", "-volume.preStopSeconds=0"],
            *["-master.electionTimeout=1s", "-master.heartbeatInterval=100ms"],
            *["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"],
            *[f"-{name}={port}" for name, port in self.ports.items()],
        ]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [require("weed"), "server", *flags], cwd=self.folder, stdout=log, stderr=log
            )
        wait_for(self._takes_objects, "SeaweedFS", timeout=90)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def files(self):
        import s3fs

        retries = {"retries": {"total_max_attempts": 1}}
        return s3fs.S3FileSystem(**self.options, config_kwargs=retries, use_listings_cache=False)

    def _takes_objects(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            socket.create_connection(("127.0.0.1", self.ports["s3.port"])).close()
            files = self.files()
            if not files.exists(BUCKET):
                files.mkdir(BUCKET)
            files.pipe(f"{BUCKET}/probe", b"x" * 10_000)
        except OSError:
            return False
        return True
