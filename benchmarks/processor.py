"""Spans per CPU-second of a sidecar and a Collector together.

The Collector either calls the sidecar from the `spanwarden` processor, or stands behind it with the shipped
config, which syncs each request to a queue on disk and compresses it for the backend.
"""

import contextlib

import uvloop

from benchmarks.contenders import Collector, Contender, Processor, Spanwarden
from benchmarks.rounds import compare, header, ratio, row, workload_parser
from benchmarks.sink import Sink
from benchmarks.throughput import workloads
from tests.support import captures
from tests.support.collector import BINARY
from tests.support.tools import ROOT, free_port

WORKLOADS = ("Agent spans, gRPC", "Large prompts, gRPC", "8 spans a request, gRPC")
SHIPPED_FILES = ("collector.yaml", "processors.yaml", "backends/otlp.yaml")


class ShippedCollector(Contender):
    def command(self, folder, _protocol, sink_port):
        self.ports = {"grpc": self.ports["grpc"]}
        variables = {
            "COLLECTOR_CLEAN_ADDRESS": f"127.0.0.1:{self.ports['grpc']}",
            "COLLECTOR_ADDRESS": f"127.0.0.1:{free_port()}",
            "COLLECTOR_HEALTH_ADDRESS": f"127.0.0.1:{free_port()}",
            "COLLECTOR_METRICS_PORT": str(free_port()),
            "COLLECTOR_QUEUE_DIR": str(folder / "queue"),
            "BACKEND_ENDPOINT": f"http://127.0.0.1:{sink_port}",
        }
        files = [f"--config={ROOT / 'collector-config' / name}" for name in SHIPPED_FILES]
        return ["env", *map("=".join, variables.items()), BINARY, *files], {}


class Shipped(Spanwarden):
    """A sidecar with the shipped Collector behind it. Its CPU time is that of both."""

    def __init__(self, sink):
        super().__init__("shipped")
        self.collector = ShippedCollector("the shipped Collector")
        self.backend_port = sink.ports["http"]

    @contextlib.contextmanager
    def running(self, _protocol, _sink_port):
        with (
            self.collector.running("http", self.backend_port),
            super().running("grpc", self.collector.ports["grpc"]),
        ):
            yield self

    def cpu_seconds(self):
        return super().cpu_seconds() + self.collector.cpu_seconds()


async def main(options):
    header(
        "Workload",
        "Processor and sidecar",
        "Sidecar alone",
        "Collector alone",
        "Against the two in a row",
        "Sidecar and shipped Collector",
    )
    async with Sink().listening() as sink:
        for name in WORKLOADS:
            if not any(word in name for word in options.only):
                continue
            make, transport, size = workloads(captures.FOLDER)[name]
            contenders = [Processor(), Spanwarden(), Collector("none", {}), Shipped(sink)]
            rates = await compare(contenders, make(options.seed), transport, sink, options.rounds, size)
            both, sidecar, collector, shipped = rates.values()
            in_a_row = [1 / (1 / one + 1 / other) for one, other in zip(sidecar, collector, strict=True)]
            row(name, both, sidecar, collector, ratio(both, in_a_row), shipped)


if __name__ == "__main__":
    uvloop.run(main(workload_parser(__doc__).parse_args()))
