"""Spans per CPU-second of an edge, the shipped balancer and a replica, and the cores that a load needs."""

import argparse
import asyncio
import contextlib
import json
import math
import statistics

import uvloop

from benchmarks import traffic
from benchmarks.contenders import Contender, Spanwarden
from benchmarks.rounds import check, header, row
from benchmarks.sender import Transport, send_all
from benchmarks.sink import Sink
from tests.support.collector import BINARY
from tests.support.tools import ROOT, free_port

GRPC = Transport("grpc")
REPLICAS = 3
LOADS = (10_000, 100_000, 1_000_000)
UTILISATION = 0.6
# The sender's four requests of 64 spans give each of three replicas about as many spans at a time as a full
# merged request gives each of fifty.
SMALL_BATCH = 64


class Balancer(Contender):
    def __init__(self, replicas):
        super().__init__("Balancer")
        del self.ports["http"]
        self.replicas = [f"127.0.0.1:{replica.ports['grpc']}" for replica in replicas]

    def command(self, _folder, _protocol, _sink_port):
        variables = {
            "BALANCER_ADDRESS": f"127.0.0.1:{self.ports['grpc']}",
            "BALANCER_HEALTH_ADDRESS": f"127.0.0.1:{free_port()}",
            "REPLICA_ADDRESSES": json.dumps(self.replicas),
        }
        files = [ROOT / "collector-config" / name for name in ("balancer.yaml", "replicas/static.yaml")]
        command = ["env", *map("=".join, variables.items()), BINARY, *(f"--config={file}" for file in files)]
        return command, {"service": {"telemetry": {"metrics": {"level": "none"}}}}


async def wait_for_verdicts(replicas, traces):
    for _ in range(60):
        await asyncio.sleep(0.6)
        if (verdicts := sum(replica.total("spanwarden_traces_total") for replica in replicas)) >= traces:
            break
    if verdicts != traces:
        raise SystemExit(f"the replicas gave {verdicts:.0f} verdicts for {traces} traces")


async def measure(batches, sink, rounds):
    """The median rate of each tier, all in one chain."""
    replicas = [Spanwarden("Replica") for _ in range(REPLICAS)]
    edge, balancer = Spanwarden("Edge", {"audit": {"enabled": False}}), Balancer(replicas)
    tiers = [[edge], [balancer], replicas]
    spans, traces = sum(batch.records for batch in batches), sum(batch.genai_traces for batch in batches)

    def cpu_seconds():
        return [sum(process.cpu_seconds() for process in tier) for tier in tiers]

    rates = []
    with contextlib.ExitStack() as stack:
        for process in (*replicas, balancer):
            stack.enter_context(process.running("grpc", sink.ports["grpc"]))
        stack.enter_context(edge.running("grpc", balancer.ports["grpc"]))
        for number in range(rounds + 1):
            requests = [(batch.signal, GRPC.body(batch)) for batch in batches]
            before = cpu_seconds()
            async with GRPC.connect(edge.ports) as send:
                await send_all(send, requests)
            await wait_for_verdicts(replicas, traces * (number + 1))
            rates.append([spans / (end - start) for start, end in zip(before, cpu_seconds(), strict=True)])
            await check(edge, sink, spans)
    return [statistics.median(tier) for tier in zip(*rates[1:], strict=True)]  # The first round warms up.


async def main(options):
    header("Spans per CPU-second", "Edge", "Balancer", "Replica")
    async with Sink().listening() as sink:
        few = await measure(traffic.agent_spans(options.seed) * 8, sink, options.rounds)
        row("Requests of 512 spans", *([rate] for rate in few))
        many = await measure(traffic.agent_spans(options.seed, SMALL_BATCH) * 3, sink, options.rounds)
        row(f"Requests of {SMALL_BATCH} spans", *([rate] for rate in many))
    header("Spans a second", "Edge cores, in all", "Balancer cores", "Replicas")
    for load in LOADS:
        row(f"{load:,}", *(math.ceil(load / rate / UTILISATION) for rate in (few[0], few[1], many[2])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1)
    uvloop.run(main(parser.parse_args()))
