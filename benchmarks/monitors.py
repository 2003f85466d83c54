"""What monitors cost: the throughput while they sample, and the CPU time of one run."""

import asyncio
import statistics
import time

import psutil
import uvloop

from benchmarks import traffic
from benchmarks.contenders import Spanwarden
from benchmarks.rounds import compare, header, ratio, row, workload_parser
from benchmarks.sender import Transport, send_all
from benchmarks.sink import Sink
from spanwarden.cli.remote import Remote

GRPC = Transport("grpc")
METRICS = ["tool_call_validity", "tool_success", "tool_call_uniqueness", "answer_completeness"]
MONITORS = {
    "10% of traces": {},
    "10% of traces, with a filter": {"filter": {"agent": "router", "duration": "> 2s"}},
    "10% of conversations": {"scope": "conversation", "quiet": "1s"},
}
WORKLOADS = {
    "Agent spans": (traffic.agent_spans, 160_000),
    "Large prompts": (traffic.large_prompts, 16_000),
    "Captured mix": (traffic.captured_mix, 130_000),
}


class Monitored(Spanwarden):
    def __init__(self, name, monitor):
        """No run falls into a round: at the default interval its cost is spread over ten minutes."""
        monitor = {"name": "bench", "sample_percent": 10, "every": "1d", "metrics": METRICS, **monitor}
        super().__init__(name, {"monitors": [monitor]})

    def command(self, folder, protocol, sink_port):
        self.data_dir = folder / "data"
        return super().command(folder, protocol, sink_port)

    def cpu_seconds(self):
        times = psutil.Process(self.process.pid).cpu_times()
        return super().cpu_seconds() + times.children_user + times.children_system


async def one_run(batches, sink, rounds):
    """The samples, CPU seconds and seconds of a full run, with its scoring process."""
    contender = Monitored("run", {"sample_percent": 100})
    figures = []
    with contender.running(GRPC.protocol, sink.ports[GRPC.protocol]):
        for number in range(1, rounds + 1):
            async with GRPC.connect(contender.ports) as send:
                await send_all(send, [(batch.signal, GRPC.body(batch)) for batch in batches])
            await contender.finish(number * sum(batch.genai_traces for batch in batches))
            ask = Remote(None, contender.data_dir).ask
            cpu, began = contender.cpu_seconds(), time.monotonic()
            run = await asyncio.to_thread(ask, "POST", "/api/monitors/bench/run")
            figures.append(
                (run["counts"]["sampled"], contender.cpu_seconds() - cpu, time.monotonic() - began)
            )
            sink.take()
    return map(statistics.median, zip(*figures, strict=True))


async def main(options):
    workloads = {name: each for name, each in WORKLOADS.items() if any(word in name for word in options.only)}
    async with Sink().listening() as sink:
        header("Workload", "Monitor", "Records per CPU-second", "Against none")
        for name, (make, size) in workloads.items():
            contenders = [Spanwarden("None"), *(Monitored(*each) for each in MONITORS.items())]
            rates = await compare(contenders, make(options.seed), GRPC, sink, options.rounds, size)
            for monitor, its_rates in rates.items():
                row(name, monitor, its_rates, ratio(its_rates, rates["None"]))
        header("Workload", "Samples in a run", "CPU seconds", "Seconds")
        for name, (make, _) in workloads.items():
            samples, cpu, seconds = await one_run(make(options.seed), sink, options.rounds)
            row(name, f"{samples:.0f}", f"{cpu:.2f}", f"{seconds:.2f}")


if __name__ == "__main__":
    parser = workload_parser(__doc__)
    uvloop.run(main(parser.parse_args()))
