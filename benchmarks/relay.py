"""The floor: the CPU time of a relay on the same libraries that does nothing else, beside Spanwarden's."""

import statistics
import sys

import uvloop

from benchmarks.contenders import Contender, Spanwarden
from benchmarks.rounds import compare, header, ratio, row, workload_parser
from benchmarks.sink import Sink
from benchmarks.throughput import workloads
from tests.support import captures

# Each workload with the unit of its figures, and the number of spans in that unit.
WORKLOADS = {
    "Agent spans, HTTP": ("span", 1),
    "Agent spans, gRPC": ("span", 1),
    "8 spans a request, HTTP": ("request", 8),
    "8 spans a request, gRPC": ("request", 8),
}


class Relay(Contender):
    def command(self, _folder, protocol, sink_port):
        self.ports = {protocol: self.ports[protocol]}
        config = {"protocol": protocol, "port": self.ports[protocol], "upstream": sink_port}
        return [sys.executable, "-m", "benchmarks.relay_server"], config


async def main(options):
    header("Workload", "µs of CPU for each", "Relay", "Spanwarden", "Ratio")
    async with Sink().listening() as sink:
        for name, (unit, spans) in WORKLOADS.items():
            if not any(word in name for word in options.only):
                continue
            make, transport, size = workloads(captures.FOLDER)[name]
            contenders = [Relay("Relay"), Spanwarden()]
            rates = await compare(contenders, make(options.seed), transport, sink, options.rounds, size)
            relay, ours = ([spans * 1e6 / rate for rate in each] for each in rates.values())
            row(name, unit, *(f"{statistics.median(each):.2f}" for each in (relay, ours)), ratio(ours, relay))


if __name__ == "__main__":
    uvloop.run(main(workload_parser(__doc__).parse_args()))
