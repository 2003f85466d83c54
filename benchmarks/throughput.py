"""Records per CPU-second: Spanwarden against the Collector's fastest way to delete five attributes."""

import statistics
from functools import partial
from pathlib import Path

import uvloop

from benchmarks import ordinary, traffic
from benchmarks.contenders import BASELINES, Collector, Spanwarden
from benchmarks.rounds import compare, header, ratio, row, workload_parser
from benchmarks.sender import Transport
from benchmarks.sink import Sink
from tests.support import captures

GRPC, HTTP = Transport("grpc"), Transport("http")
TRUSTED = " with `trust`"


def workloads(folder):
    """Each with its traffic, its transport and the number of records in a round."""
    mix = partial(traffic.captured_mix, folder=folder)
    eights = partial(traffic.agent_spans, batch_size=8)
    service = {
        "Service spans": (ordinary.service_spans, HTTP, 200_000),
        "Service logs": (ordinary.service_logs, HTTP, 200_000),
        "Service metrics": (ordinary.service_metrics, HTTP, 500_000),
    }
    return {
        "Agent spans, gRPC": (traffic.agent_spans, GRPC, 160_000),
        "Agent spans, HTTP": (traffic.agent_spans, HTTP, 160_000),
        "Large prompts, gRPC": (traffic.large_prompts, GRPC, 16_000),
        "Large prompts, HTTP": (traffic.large_prompts, HTTP, 16_000),
        "Captured mix, gRPC": (mix, GRPC, 130_000),
        "Captured mix, HTTP": (mix, HTTP, 130_000),
        "Small spans, gRPC": (traffic.small_spans, GRPC, 500_000),
        "Small spans, HTTP": (traffic.small_spans, HTTP, 500_000),
        "gzip, HTTP": (traffic.agent_spans, Transport("http", gzip=True), 100_000),
        "gzip, gRPC": (traffic.agent_spans, Transport("grpc", gzip=True), 50_000),
        "OTLP/JSON": (traffic.agent_spans, Transport("http", json=True), 65_000),
        "8 spans a request, gRPC": (eights, GRPC, 24_000),
        "8 spans a request, HTTP": (eights, HTTP, 24_000),
        **{f"{name}{trust}, HTTP": load for name, load in service.items() for trust in ("", TRUSTED)},
    }


async def main(options):
    header("Workload", "Bytes a record", "Spanwarden", "Best baseline", "Ratio", "Pass-through")
    async with Sink().listening() as sink:
        for name, (make, transport, size) in workloads(options.captures).items():
            if not any(word in name for word in options.only):
                continue
            batches = make(options.seed)
            baselines = [Collector(key, BASELINES[key]) for key in options.baselines]
            config = {"redaction": {"trust": [ordinary.SERVICE]}} if TRUSTED in name else {}
            contenders = [Spanwarden(config=config), Collector("none", {}), *baselines]
            rates = await compare(contenders, batches, transport, sink, options.rounds, size)
            ours = rates["Spanwarden"]
            best = max(options.baselines, key=lambda key, rates=rates: statistics.median(rates[key]))
            record_size = sum(len(batch.data) for batch in batches) // sum(batch.records for batch in batches)
            baseline = f"{statistics.median(rates[best]):,.0f} (`{best}`)"
            row(name, f"{record_size:,}", ours, baseline, ratio(ours, rates[best]), rates["none"])


if __name__ == "__main__":
    parser = workload_parser(__doc__)
    parser.add_argument("--baselines", nargs="+", default=list(BASELINES), choices=BASELINES)
    parser.add_argument("--captures", type=Path, default=captures.FOLDER, help="folder for the captured mix")
    uvloop.run(main(parser.parse_args()))
