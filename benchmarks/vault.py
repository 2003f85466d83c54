"""What the vault, and masking what the allowlist lets through, cost beside the default path."""

import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

import uvloop

from benchmarks import traffic
from benchmarks.contenders import Spanwarden
from benchmarks.rounds import header, ratio, row, workload_parser
from benchmarks.sender import Transport, send_all
from benchmarks.sink import Sink
from tests.vault.seaweed import BUCKET, ENVIRONMENT, Seaweed
from tests.vault.support import settings

GRPC = Transport("grpc")
WORKLOADS = {
    "Agent spans": traffic.agent_spans,
    "8 spans a request": lambda seed: traffic.agent_spans(seed, batch_size=8)[:256],
    "Large prompts": traffic.large_prompts,
    "Captured mix": traffic.captured_mix,
}
LIMITS = {"content": "all", "detect": "all", "max_length": 2000}
# Each sending has new ids. It takes many, or a sidecar's first seconds would dominate.
REPEATS = 10
FEWER_REPEATS = {"Folder, plain": 1, "S3": 5}


def contenders(s3):
    yield Spanwarden("Default")
    yield Spanwarden("`detect: all` and `max_length`", {"redaction": {"allow": [LIMITS]}})
    yield Spanwarden("Folder", lambda folder: {"vault": settings(folder)})
    yield Spanwarden("Folder, plain", lambda folder: {"vault": settings(folder, encryption="none")})
    if s3:
        place = {"options": s3.options}
        yield Spanwarden("S3", lambda at: {"vault": settings(at, path=f"s3://{BUCKET}/{at.name}", **place)})


async def measure(contender, rounds, sink):
    """Records per CPU-second and per second, until nothing is staged, and the store's PUTs for 1,000 traces.

    PUTs are counted over all rounds, as the index is compacted only rarely.
    """
    by_cpu, by_clock = [], []
    rounds = [batches * FEWER_REPEATS.get(contender.name, REPEATS) for batches in rounds]
    with contender.running(GRPC.protocol, sink.ports[GRPC.protocol]):
        for batches in rounds:
            cpu, clock = contender.cpu_seconds(), time.monotonic()
            async with GRPC.connect(contender.ports) as send:
                await send_all(send, [(batch.signal, GRPC.body(batch)) for batch in batches])
            while contender.total("spanwarden_vault_staged_objects"):
                await asyncio.sleep(0.2)
            count = sum(batch.records for batch in batches)
            by_cpu.append(count / (contender.cpu_seconds() - cpu))
            by_clock.append(count / (time.monotonic() - clock))
            if len(list(sink.take())) < len(batches):
                sys.exit(f"{contender.name} did not deliver every request")
        traces = sum(batch.genai_traces for batches in rounds for batch in batches)
        puts = 1000 * contender.total("spanwarden_vault_store_writes_total") / traces
    return by_cpu[1:], by_clock[1:], puts  # The first round warms up.


async def main(options, s3):
    header(
        "Workload",
        "Configuration",
        "Spans a CPU-second",
        "Against the default",
        "Spans a second",
        "PUTs for 1,000 traces",
    )
    async with Sink().listening() as sink:
        for name, make in WORKLOADS.items():
            if not any(word in name for word in options.only):
                continue
            rounds = [make(options.seed + number) for number in range(options.rounds + 1)]
            default = None
            for contender in contenders(s3):
                by_cpu, by_clock, puts = await measure(contender, rounds, sink)
                default = default or by_cpu
                row(name, contender.name, by_cpu, ratio(by_cpu, default), by_clock, f"{puts:,.0f}")


if __name__ == "__main__":
    parser = workload_parser(__doc__)
    parser.add_argument("--s3", action="store_true", help="also measure SeaweedFS; `weed` must be on PATH")
    arguments = parser.parse_args()
    os.environ.update(ENVIRONMENT)
    with tempfile.TemporaryDirectory() as scratch:
        server = Seaweed(Path(scratch))
        try:
            uvloop.run(main(arguments, server.start().warm_up() if arguments.s3 else None))
        finally:
            server.kill()
