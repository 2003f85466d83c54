"""Memory when idle, with 100,000 open traces and over a soak; and the longest pause while traces close."""

import argparse
import asyncio
import gc
import http.client
import itertools
import time

import uvloop

from benchmarks import traffic
from benchmarks.contenders import Spanwarden
from benchmarks.rounds import header, row
from benchmarks.sender import Transport
from benchmarks.sink import Sink

GRPC = Transport("grpc")
OPEN_TRACES = 100_000
SOAK_SPANS_A_SECOND = 20_000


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


async def open_traces(sink, batches):
    settle = 20
    with Spanwarden(config={"audit": {"settle": f"{settle}s"}}).running(
        "grpc", sink.ports["grpc"]
    ) as sidecar:
        row("Idle", f"{sidecar.mebibytes():.0f} MiB")
        start = time.monotonic()
        async with GRPC.connect(sidecar.ports) as send:
            for batch in itertools.islice(itertools.cycle(batches), OPEN_TRACES // batches[0].genai_traces):
                await send(batch.signal, GRPC.body(batch))
                sink.take()
        sending = time.monotonic() - start
        count = sidecar.total("spanwarden_open_traces")
        row(f"{count:,.0f} open traces of 8 spans", f"{sidecar.mebibytes():.0f} MiB")
        await asyncio.sleep(settle - sending - 0.5)
        pause = longest_pause(sidecar, sending + 2)
        await sidecar.finish(count)
        row("Longest pause while they close", f"{pause:.1f} ms")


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
        await open_traces(sink, traffic.agent_spans(1))
        if options.soak:
            await soak(sink, options.soak)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=int, default=0, metavar="MINUTES")
    uvloop.run(main(parser.parse_args()))
