"""The spool's fill and drain rates, through a running sidecar and into the real Collector.

    python -m benchmarks.spool [--folder FOLDER]

The fill rate includes receiving, redacting and auditing, and a sync before each answer. It depends on the
disk, so point --folder at the kind that will hold the data directory.
"""

import argparse
import http.client
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.collector import Collector
from tests.support.sidecar import PROTOBUF, Sidecar
from tests.support.tools import wait_for
from tests.support.traffic import ALLOW_ALL, chats

SENDERS = 4
# Spans in a request, bytes of allowed content in a span, and requests.
WORKLOADS = [(512, 0, 400), (512, 2500, 200), (8, 0, 4000)]


def send_all(sidecar, bodies):
    connection = http.client.HTTPConnection(urlsplit(sidecar.http).netloc)
    for body in bodies:
        connection.request("POST", "/v1/traces", body, PROTOBUF)
        response = connection.getresponse()
        response.read()
        assert response.status == 200


def measure(folder, batch, size, requests):
    bodies = [chats(batch, size, first=1 + n * batch).SerializeToString() for n in range(requests)]
    collector = Collector(folder)
    collector.config["exporters"]["file/traces"]["path"] = "/dev/null"
    sidecar = Sidecar(folder, {"upstream": {"endpoint": collector.grpc}, "redaction": ALLOW_ALL})
    try:
        sidecar.start()
        started = time.monotonic()
        with ThreadPoolExecutor(SENDERS) as pool:
            list(pool.map(lambda at: send_all(sidecar, bodies[at::SENDERS]), range(SENDERS)))
        fill = time.monotonic() - started
        spooled = sidecar.metric("spanwarden_spool_bytes")
        # A restart begins the drain at once, with no pause between retries to blur its start.
        sidecar.kill()
        collector.start()
        sidecar.start()
        started = time.monotonic()
        wait_for(lambda: "empty again" in sidecar.log(), "the spool to drain", 300)
        drain = time.monotonic() - started
        assert sidecar.metric("spanwarden_records_total", outcome="forwarded") == batch * requests
    finally:
        sidecar.kill()
        collector.stop()
    return [
        f"{batch * requests / seconds:,.0f} spans/s, {spooled / seconds / 1e6:.1f} MB/s"
        for seconds in (fill, drain)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", type=Path, help="where to put the spool")
    folder = parser.parse_args().folder
    print("| Spans a request | Content a span | Fill | Drain |\n|---|---|---|---|")
    for batch, size, requests in WORKLOADS:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            fill, drain = measure(Path(scratch), batch, size, requests)
        print(f"| {batch} | {size} bytes | {fill} | {drain} |")


if __name__ == "__main__":
    main()
