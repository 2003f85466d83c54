"""Many senders of large requests at once, each retrying as it is told to, and then a gzip bomb. Linux only.

    python -m tests.stress.flood [--senders 100] [--megabytes 20]

It fails if a span does not arrive, or if the sidecar's memory passes 512 MiB.
"""

import argparse
import gzip
import itertools
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.sidecar import Sidecar
from tests.support.sink import Answer, Sink
from tests.support.traffic import ALLOW_ALL, chats

SPAN_SIZE = 100_000
MAX_MEMORY = 512


def send_with_retries(sidecar, via, body, headers):
    """The number of refusals before it got through."""
    for refusals in itertools.count():
        reply = sidecar.send(body, via, headers=headers, timeout=60)
        if reply.ok:
            return refusals
        assert reply.retryable, (reply.code, reply.message)
        time.sleep(random.uniform(0.5, 1.5))
    raise AssertionError


def run(folder, via, senders, megabytes):
    """All content is allowed, which is the worst case: nothing shrinks on the way."""
    spans = megabytes * 1_000_000 // SPAN_SIZE
    body, headers = chats(spans, SPAN_SIZE).SerializeToString(), {}
    if via == "gzip":
        via, body, headers = "http", gzip.compress(body, 1), {"Content-Encoding": "gzip"}
    sink, arrived = Sink(), []

    def count_and_forget(call):
        arrived.append(len(call.records))
        call.data = b""
        return Answer()

    sink.answer = count_and_forget
    sidecar = Sidecar(
        folder, {"upstream": sink.upstream("grpc"), "redaction": ALLOW_ALL, "shutdown_grace": "2m"}
    )
    try:
        sidecar.start()
        with ThreadPoolExecutor(senders) as pool:
            refusals = sum(pool.map(lambda _: send_with_retries(sidecar, via, body, headers), range(senders)))
        memory = sidecar.peak_memory()
        sidecar.stop()
    finally:
        sidecar.kill()
        sink.stop()
    return {
        "missing": max(senders * spans - sum(arrived), 0),
        "refusals": refusals,
        "peak MiB": round(memory),
    }


def bomb(folder):
    body = gzip.compress(bytes(500_000_000))
    sidecar = Sidecar(folder).start()
    try:
        started = time.monotonic()
        reply = sidecar.send(body, headers={"Content-Encoding": "gzip"})
        seconds = round(time.monotonic() - started, 2)
        return {"status": reply.code, "seconds": seconds, "peak MiB": round(sidecar.peak_memory())}
    finally:
        sidecar.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--senders", type=int, default=100)
    parser.add_argument("--megabytes", type=int, default=20)
    arguments = parser.parse_args()
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        for transport in ("grpc", "http", "gzip"):
            result = run(Path(scratch), transport, arguments.senders, arguments.megabytes)
            print(transport, result)
            failed = failed or result["missing"] or result["peak MiB"] > MAX_MEMORY
        print("bomb", bomb(Path(scratch)))
    raise SystemExit(bool(failed))
