"""Wall time and peak memory of the commands, start-up included, on small and ten times larger inputs."""

import subprocess
import sys
import tempfile
import time
from functools import cache
from itertools import cycle
from pathlib import Path

from benchmarks import formats, traffic
from benchmarks.contenders import Spanwarden
from benchmarks.rounds import header, row
from tests.support.builders import merged, span, traces
from tests.support.tools import free_port

REPEATS = 3
# A run that takes this many seconds varies little, and is not repeated.
LONG = 0.7
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "t"}
# A child's peak memory starts at its parent's size, so a small process stands between them.
MEASURE = (
    "import resource, subprocess, sys, time; start = time.perf_counter(); "
    "status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode; "
    "print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run(*arguments):
    """The best wall time in seconds, and the peak memory in MiB."""
    results = []
    while len(results) < REPEATS and not (results and min(results)[0] > LONG):
        command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "spanwarden", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        status, seconds, kibibytes = map(float, done.stdout.split())
        if status > 1:
            sys.exit(done.stderr)
        results.append((seconds, kibibytes / 1024))
    return min(results)


@cache
def batches():
    return traffic.agent_spans(1)


def agent_spans(write):
    """The function that gives a number of agent spans in the format of `write`."""

    def chunks(count):
        numbered = zip(range(count // traffic.BATCH_SIZE), cycle(batches()))
        return write(traffic.salted(batch, number) for number, batch in numbered)

    return chunks


def tool(number, attributes=None, **fields):
    return span("execute_tool t", TOOL | {"gen_ai.tool.call.id": f"c{number}"} | (attributes or {}), **fields)


def one_trace(count, parent_of):
    yield traces(
        *[tool(n, id=n, parent=parent_of(n) or None) for n in range(1, count + 1)]
    ).SerializeToString()


def distinct_keys(count):
    yield traces(*[tool(n, {f"app.key{n}": "text"}, trace=n + 1) for n in range(count)]).SerializeToString()


def distinct_services(count):
    yield merged(*[traces(tool(n, trace=n + 1), service=f"s{n}") for n in range(count)]).SerializeToString()


INPUTS = {
    "Agent spans, protobuf": (512_000, agent_spans(formats.framed)),
    "Agent spans, JSON lines": (51_200, agent_spans(formats.json_lines)),
    "Agent spans, Tempo": (25_600, agent_spans(formats.tempo)),
    "Agent spans, Jaeger": (25_600, agent_spans(formats.jaeger)),
    "Agent spans, Zipkin": (25_600, agent_spans(formats.zipkin)),
    "Agent spans, console": (25_600, agent_spans(formats.console_spans)),
    "Agent spans and logs, console": (25_600, agent_spans(formats.console_logs)),
    "One wide trace": (100_000, lambda count: one_trace(count, lambda n: min(n - 1, 1))),
    "One deep trace": (100_000, lambda count: one_trace(count, lambda n: n - 1)),
    "A new key on each span": (100_000, distinct_keys),
    "A new service for each span": (100_000, distinct_services),
}


def main():
    header("Start", "Seconds")
    row("`--help`", f"{run('--help')[0]:.2f}")
    start = time.perf_counter()
    with Spanwarden().running("grpc", free_port()):
        row("`serve`, until it listens", f"{time.perf_counter() - start:.2f}")
    header("Input", "Spans", "`audit`", "`redact`", "`report`", "`diff`")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "traces")
        for name, (size, chunks) in INPUTS.items():
            for count in (size // 10, size):
                with path.open("wb") as file:
                    file.writelines(chunks(count))
                results = [
                    run("audit", path),
                    run("redact", path),
                    run("report", path),
                    run("diff", path, path),
                ]
                row(
                    name, f"{count:,}", *[f"{seconds:.2f} s, {memory:.0f} MiB" for seconds, memory in results]
                )


if __name__ == "__main__":
    main()
