"""Measures contenders against each other: the same batches, in alternating rounds, into the same sink."""

import argparse
import asyncio
import contextlib
import itertools
import statistics
import sys
import time

from benchmarks.contenders import Spanwarden
from benchmarks.sender import send_all
from benchmarks.traffic import MARKER, count_records
from spanwarden.otlp.messages import REQUESTS
from tests.support import captures


def workload_parser(description):
    """The options of a benchmark that compares contenders on named workloads."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "only", nargs="*", default=[""], help="run the workloads whose name holds one of these"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1)
    return parser


async def compare(contenders, batches, transport, sink, rounds, size):
    """For each contender, the records per CPU-second of each round of about `size` records."""
    repeats = max(1, round(size / sum(batch.records for batch in batches)))
    batches = list(itertools.chain.from_iterable([batches] * repeats))
    traces = sum(batch.genai_traces for batch in batches)
    rates = {contender.name: [] for contender in contenders}
    with contextlib.ExitStack() as stack:
        for contender in contenders:
            stack.enter_context(contender.running(transport.protocol, sink.ports[transport.protocol]))
        for number in range(rounds + 1):
            requests = [(batch.signal, transport.body(batch)) for batch in batches]
            for contender in contenders:
                before = contender.cpu_seconds()
                async with transport.connect(contender.ports) as send:
                    await send_all(send, requests)
                await contender.finish(traces * (number + 1))
                count = await check(contender, sink, sum(batch.records for batch in batches))
                if number:  # The first round warms up.
                    rates[contender.name].append(count / (contender.cpu_seconds() - before))
    return rates


async def check(contender, sink, expected):
    arrived = 0
    deadline = time.monotonic() + 120
    while arrived < expected and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
        for signal, data in sink.take():
            arrived += count_records(REQUESTS[signal].FromString(data))
            if isinstance(contender, Spanwarden) and (MARKER.encode() in data or captures.MARKER in data):
                sys.exit(f"{contender.name} forwarded content")
    if arrived != expected:
        sys.exit(f"{contender.name} delivered {arrived} of {expected} records")
    return arrived


def ratio(rates, reference):
    """The median of the round-by-round ratios, with the lowest and the highest."""
    ratios = [rate / other for rate, other in zip(rates, reference, strict=True)]
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def row(*cells):
    texts = [f"{statistics.median(cell):,.0f}" if isinstance(cell, list) else str(cell) for cell in cells]
    print("| " + " | ".join(texts) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
