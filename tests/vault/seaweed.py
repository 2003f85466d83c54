"""A real S3 server on loopback: SeaweedFS, with made-up credentials and no telemetry."""

import json
import socket
import subprocess

from tests.support.tools import free_port, require, wait_for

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
        self.ports = {name: free_port() for name in _PORTS}
        endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.options = {"endpoint_url": endpoint, "key": "test-key", "secret": "test-secret"}
        credentials = [{"accessKey": "test-key", "secretKey": "test-secret"}]
        identity = {
            "name": "tests",
            "credentials": credentials,
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def launch(self):
        """Starts the servers behind the gateway, unless they are running, and does not wait for them."""
        self._servers = self._servers or self._run(
            *["server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false", "-filer"],
            *["-master.volumeSizeLimitMB=64", "-volume.max=30", "-volume.preStopSeconds=0"],
            *["-master.electionTimeout=100ms", "-master.heartbeatInterval=50ms"],
            *[f"-{name}={port}" for name, port in self.ports.items() if not name.startswith("s3")],
        )

    def start(self):
        """Also ends an outage."""
        self.launch()
        wait_for(lambda: self._listens("filer.port.grpc"), "SeaweedFS's filer", timeout=90)
        self._gateway = self._run(
            *["s3", "-config=s3.json", "-port.iceberg=0"],
            f"-filer=127.0.0.1:{self.ports['filer.port']}.{self.ports['filer.port.grpc']}",
            *[f"-{name[3:]}={port}" for name, port in self.ports.items() if name.startswith("s3")],
        )
        wait_for(lambda: self._takes(b""), "SeaweedFS", timeout=90)
        return self

    def warm_up(self):
        """SeaweedFS 4.18 takes one object that is not empty, and the next only once it has run for 15 s."""
        for _ in range(2):
            wait_for(lambda: self._takes(b"x"), "SeaweedFS to warm up", timeout=90)
        return self

    def go_down(self):
        self._gateway.kill()
        self._gateway.wait()
        self._gateway = None

    def kill(self):
        for process in filter(None, (self._gateway, self._servers)):
            process.kill()
            process.wait()
        self._servers = self._gateway = None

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

    def _takes(self, data):
        if not self._listens("s3.port"):
            return False
        try:
            files = self.files()
            if not files.exists(BUCKET):
                files.mkdir(BUCKET)
            files.pipe(f"{BUCKET}/probe", data)
        except OSError:
            return False
        return True
