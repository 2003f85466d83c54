"""What the console costs: throughput with its history on and off, and the time to open its pages."""

import argparse
import asyncio
import statistics
import time
import urllib.request

import uvloop

from benchmarks import traffic
from benchmarks.contenders import Spanwarden
from benchmarks.rounds import compare, header, ratio, row
from benchmarks.sender import Transport, send_all
from benchmarks.sink import Sink
from spanwarden.otlp.signals import TRACES
from tests.support.browser import chromium
from tests.support.builders import traces
from tests.support.tools import free_port

GRPC = Transport("grpc")
# The work of history is bounded by the clock, so short rounds with pauses between them would overstate it.
SPANS_A_ROUND = 600_000
LONG_TRACE = 5000


async def throughput(sink, rounds):
    header("Traffic", "Console off", "Console on", "Ratio")
    for name, profile in (("Healthy traces", "otel"), ("Every trace broken", "honeycomb")):
        audit = {"audit": {"profile": profile}}
        contenders = [Spanwarden("off", audit | {"listen": {"console": "off"}}), Spanwarden("on", audit)]
        rates = await compare(contenders, traffic.agent_spans(1), GRPC, sink, rounds, SPANS_A_ROUND)
        row(name, rates["off"], rates["on"], ratio(rates["on"], rates["off"]))


async def fill(sidecar):
    """Returns the id of a trace of LONG_TRACE spans."""
    writer, who = traffic.Writer(1), {"gen_ai.agent.name": "router", "gen_ai.conversation.id": "long"}
    root = writer.agent(who, 10, None, 0, LONG_TRACE)
    long = traces(root, *(writer.chat(who, 10, root, start) for start in range(LONG_TRACE - 1)))
    batches = traffic.agent_spans(1)
    async with GRPC.connect(sidecar.ports) as send:
        await send(TRACES, long.SerializeToString())
        await send_all(send, [(batch.signal, GRPC.body(batch)) for batch in batches])
    await sidecar.finish(1 + sum(batch.genai_traces for batch in batches))
    return root.trace_id.hex()


def pages(url, trace_id, rounds):
    header("Page", "Served, ms", "Loaded in Chromium, ms")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    paths = {"Overview": "/", "Traces": "/traces", f"A trace of {LONG_TRACE:,} spans": f"/traces/{trace_id}"}
    with chromium() as browser:
        for name, path in paths.items():
            served, loaded = [], []
            for _ in range(rounds):
                served.append(milliseconds(lambda address: direct.open(address).read(), url + path))
                page = browser.new_page()
                loaded.append(milliseconds(page.goto, url + path))
                page.close()
            row(name, f"{statistics.median(served):,.0f}", loaded)


def milliseconds(load, url):
    start = time.perf_counter()
    load(url)
    return (time.perf_counter() - start) * 1000


async def main(options):
    async with Sink().listening() as sink:
        if "throughput" in options.parts:
            await throughput(sink, options.rounds)
        if "pages" in options.parts:
            address = f"127.0.0.1:{free_port()}"
            sidecar = Spanwarden(config={"listen": {"console": address}})
            with sidecar.running("grpc", sink.ports["grpc"]):
                await asyncio.to_thread(pages, f"http://{address}", await fill(sidecar), options.rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["throughput", "pages"], help="throughput, pages or both")
    parser.add_argument("--rounds", type=int, default=5)
    uvloop.run(main(parser.parse_args()))
