"""Memory when idle, in and after bursts and over a soak; and the longest pause while traces close."""

import argparse
import asyncio
import gc
import http.client
import itertools
import time

import psutil
import uvloop

from benchmarks import traffic
from benchmarks.contenders import Spanwarden
from benchmarks.rounds import header, row
from benchmarks.sender import Transport, send_all
from benchmarks.sink import Sink

GRPC = Transport("grpc")
OPEN_TRACES = 100_000
BURST_REQUESTS = 40
# How long a sidecar is left alone before its memory is read.
QUIET = 12
SOAK_SPANS_A_SECOND = 20_000


def memory_row(state, sidecar):
    """The resident set, and that part of it which is not a shared library's or another file's."""
    memory = psutil.Process(sidecar.process.pid).memory_info()
    row(state, f"{memory.rss / 2**20:.1f} MiB, {(memory.rss - memory.shared) / 2**20:.1f} of them private")


def longest_pause(sidecar, seconds):
    """The slowest answer to a probe that is asked without a break, in milliseconds."""
    # A collection in this process, or a new connection for each probe, would pass for the sidecar's pause.
    gc.freeze()
    connection = http.client.HTTPConnection("127.0.0.1", sidecar.ports["metrics"])
    longest = 0
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        connection.request("GET", "/healthz")
        connection.getresponse().read()
        longest = max(longest, time.perf_counter() - start)
    return longest * 1000


async def burst(sink):
    """Requests of large prompts take much memory on their way through, and leave few traces behind."""
    batches = traffic.large_prompts(1)[:8]
    with Spanwarden().running("grpc", sink.ports["grpc"]) as sidecar:
        await asyncio.sleep(QUIET)
        memory_row("Idle", sidecar)
        async with GRPC.connect(sidecar.ports) as send:
            await send(batches[0].signal, GRPC.body(batches[0]))
            await asyncio.sleep(QUIET)
            memory_row("Idle after one request", sidecar)
            requests = [(batches[0].signal, b"".join(map(GRPC.body, batches))) for _ in range(BURST_REQUESTS)]
            await send_all(send, requests)
        sink.take()
        memory_row(f"After {BURST_REQUESTS} requests of {len(requests[0][1]) / 1e6:.0f} MB", sidecar)
        await asyncio.sleep(QUIET)
        memory_row(f"{QUIET} s later", sidecar)


async def open_traces(sink, batches):
    settle = 20
    with Spanwarden(config={"audit": {"settle": f"{settle}s"}}).running(
        "grpc", sink.ports["grpc"]
    ) as sidecar:
        start = time.monotonic()
        async with GRPC.connect(sidecar.ports) as send:
            for batch in itertools.islice(itertools.cycle(batches), OPEN_TRACES // batches[0].genai_traces):
                await send(batch.signal, GRPC.body(batch))
                sink.take()
        sending = time.monotonic() - start
        count = sidecar.total("spanwarden_open_traces")
        memory_row(f"{count:,.0f} open traces of 8 spans", sidecar)
        await asyncio.sleep(settle - sending - 0.5)
        pause = longest_pause(sidecar, sending + 2)
        await sidecar.finish(count)
        row("Longest pause while they close", f"{pause:.1f} ms")
        await asyncio.sleep(QUIET)
        memory_row(f"{QUIET} s after they closed", sidecar)


async def soak(sink, minutes):
    """Each minute brings new keys, tools and services."""
    with Spanwarden(config={"audit": {"settle": "10s"}}).running("grpc", sink.ports["grpc"]) as sidecar:
        sizes = []
        async with GRPC.connect(sidecar.ports) as send:
            for minute in range(minutes):
                batches = itertools.cycle(traffic.agent_spans(minute))
                start = time.monotonic()
                for sent in range(0, SOAK_SPANS_A_SECOND * 60, traffic.BATCH_SIZE):
                    await asyncio.sleep(start + sent / SOAK_SPANS_A_SECOND - time.monotonic())
                    batch = next(batches)
                    await send(batch.signal, GRPC.body(batch))
                    sink.take()
                sizes.append(f"{sidecar.mebibytes():.0f}")
        row(f"After each minute at {SOAK_SPANS_A_SECOND:,} spans a second", f"{', '.join(sizes)} MiB")


async def main(options):
    header("State", "Measured")
    async with Sink().listening() as sink:
        await burst(sink)
        await open_traces(sink, traffic.agent_spans(1))
        if options.soak:
            await soak(sink, options.soak)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=int, default=0, metavar="MINUTES")
    uvloop.run(main(parser.parse_args()))
