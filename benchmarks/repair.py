"""Records per CPU-second with repair and quarantine, against the default."""

from functools import partial

import uvloop

from benchmarks import traffic
from benchmarks.contenders import Spanwarden
from benchmarks.rounds import compare, header, ratio, row, workload_parser
from benchmarks.sender import Transport
from benchmarks.sink import Sink
from spanwarden.audit.findings import VIOLATION
from spanwarden.audit.profiles import severity_under
from spanwarden.audit.rules.every import REASONS
from tests.support import captures

# Nothing is a violation here, as every span must arrive for a round to count. What is off by default stays
# off, so that the audit does the same work under each setting.
_LENIENT = [
    {"rule": reason.rule, "reason": reason.name, "level": "advice"}
    for reason in REASONS
    if severity_under("otel", reason) == VIOLATION
]
SETTINGS = {
    "Default": {},
    "Repair": {"repair": True},
    "Repair for `honeycomb`": {"repair": True, "profile": "honeycomb"},
    "Quarantine": {"on_violation": "quarantine", "severity": _LENIENT},
    "Both": {"repair": True, "on_violation": "quarantine", "severity": _LENIENT},
}
WORKLOADS = {
    "Agent spans": traffic.agent_spans,
    "Captured mix": partial(traffic.captured_mix, folder=captures.FOLDER),
    "8 spans a request": partial(traffic.agent_spans, batch_size=8),
}


async def main(options):
    header("Workload", "Setting", "Records per CPU-second", "Ratio to the default")
    async with Sink().listening() as sink:
        for name, make in WORKLOADS.items():
            if any(word in name for word in options.only):
                contenders = [Spanwarden(key, {"audit": audit}) for key, audit in SETTINGS.items()]
                batches = make(options.seed)
                rates = await compare(
                    contenders, batches, Transport("grpc"), sink, options.rounds, options.size
                )
                for key, each in rates.items():
                    row(name, key, each, ratio(each, rates["Default"]))


if __name__ == "__main__":
    parser = workload_parser(__doc__)
    parser.add_argument("--size", type=int, default=200_000, help="records in a round")
    uvloop.run(main(parser.parse_args()))
