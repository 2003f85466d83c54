"""Latency that each contender adds to batches of 512, at half the load that the slower one can take."""

import asyncio
import statistics
import time

import uvloop

from benchmarks import traffic
from benchmarks.contenders import BASELINES, Collector, Spanwarden
from benchmarks.rounds import header, row
from benchmarks.sender import Transport, send_all
from benchmarks.sink import Sink

REQUESTS = 1000


def prepared(transport, batches, count):
    return [(batch.signal, transport.body(batch)) for batch in batches * (count // len(batches))]


async def capacity(send, requests):
    """Requests a second."""
    start = time.perf_counter()
    await send_all(send, requests)
    return len(requests) / (time.perf_counter() - start)


async def percentiles(send, requests, rate, sink):
    """In milliseconds. Requests leave on schedule, however slow the earlier ones are."""

    async def timed(due, signal, body):
        await asyncio.sleep(due - time.perf_counter())
        sent = time.perf_counter()
        await send(signal, body)
        sink.take()
        return (time.perf_counter() - sent) * 1000

    start = time.perf_counter() + 0.1
    times = await asyncio.gather(*[timed(start + n / rate, *request) for n, request in enumerate(requests)])
    cuts = statistics.quantiles(times, n=100)
    return cuts[49], cuts[98]


async def measure(transport, batches, sink):
    spanwarden, collector = Spanwarden(), Collector("Collector", BASELINES["attributes"])
    upstream = transport.protocol, sink.ports[transport.protocol]
    with spanwarden.running(*upstream), collector.running(*upstream):
        async with (
            transport.connect(sink.ports) as direct,
            transport.connect(spanwarden.ports) as ours,
            transport.connect(collector.ports) as theirs,
        ):
            rate = (
                min([await capacity(send, prepared(transport, batches, 200)) for send in (ours, theirs)]) / 2
            )
            requests = prepared(transport, batches, REQUESTS)
            median, _ = await percentiles(direct, requests, rate, sink)
            for name, send in (("Collector", theirs), ("Spanwarden", ours)):
                added = [f"{value - median:.1f}" for value in await percentiles(send, requests, rate, sink)]
                row(transport.protocol, name, f"{rate * traffic.BATCH_SIZE:,.0f}", *added)


async def main():
    header("Transport", "Through", "Spans a second", "Added median, ms", "Added p99, ms")
    async with Sink().listening() as sink:
        for protocol in ("grpc", "http"):
            await measure(Transport(protocol), traffic.agent_spans(1), sink)


if __name__ == "__main__":
    uvloop.run(main())
