"""Kills the sidecar at random moments under load, while a real Collector stops and starts.

    python -m tests.stress.kill [--rounds 100] [--seed 0]

It fails if an acknowledged span never reaches the Collector, or if content is ever on disk.
"""

import argparse
import http.client
import itertools
import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.collector import Collector
from tests.support.disk import telemetry_on_disk
from tests.support.sidecar import Sidecar
from tests.support.tools import wait_for
from tests.support.traffic import chats, ids

BATCH = 20


def send_until(stop, sidecar, via, firsts):
    """The ids of the spans that were acknowledged."""
    acknowledged = []
    while not stop.wait(0.005):
        first = next(firsts)
        try:
            if sidecar.send(chats(BATCH, 500, first), via, timeout=10).ok:
                acknowledged += range(first, first + BATCH)
        except (OSError, http.client.HTTPException):
            pass
    return acknowledged


def toggle(collector, after):
    time.sleep(after)
    if collector.process.poll() is None:
        collector.stop()
    else:
        collector.start()


def one_round(sidecar, collector, chance, firsts):
    sidecar.start()
    stop = threading.Event()
    with ThreadPoolExecutor(5) as pool:
        senders = [pool.submit(send_until, stop, sidecar, via, firsts) for via in ("grpc", "http") * 2]
        toggling = pool.submit(toggle, collector, chance.uniform(0, 0.3)) if chance.random() < 0.5 else None
        time.sleep(chance.uniform(0.05, 0.7))
        sidecar.kill()
        stop.set()
    if toggling:
        toggling.result()
    assert b"zq7" not in sidecar.written() + sidecar.log().encode(), "content is on disk"
    assert "ERROR" not in sidecar.log(), sidecar.log()
    return [span_id for sender in senders for span_id in sender.result()]


def run(folder, rounds, seed):
    chance, firsts = random.Random(seed), itertools.count(1, BATCH)
    collector, sidecar = Collector(folder), Sidecar(folder)
    acknowledged, with_backlog = set(), 0
    try:
        collector.start()
        for _ in range(rounds):
            protocol = chance.choice(["grpc", "http"])
            sidecar.write_config(
                {"upstream": {"endpoint": getattr(collector, protocol), "protocol": protocol}}
            )
            acknowledged.update(one_round(sidecar, collector, chance, firsts))
            with_backlog += bool(telemetry_on_disk(sidecar))
        if collector.process.poll() is not None:
            collector.start()
        sidecar.start()
        wait_for(lambda: sidecar.metric("spanwarden_spool_records") == 0, "the spool to drain", 120)
        sidecar.stop()
    finally:
        sidecar.kill()
        collector.stop()
    arrived = ids(collector.received())
    return {
        "acknowledged": len(acknowledged),
        "lost": len(acknowledged - set(arrived)),
        "duplicates": len(arrived) - len(set(arrived)),
        "kills with a backlog": with_backlog,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        result = run(Path(scratch), arguments.rounds, arguments.seed)
    print(result)
    raise SystemExit(result["lost"] > 0)
