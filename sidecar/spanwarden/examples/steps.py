"""Describes an agent's run as a tree of steps, and records it with the OpenTelemetry SDK."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import SpanKind, StatusCode, Tracer, set_span_in_context

_TICK_NANOSECONDS = 50_000_000


@dataclass
class Step:
    """One span. Its children run one after another."""

    name: str
    service: str
    attributes: dict[str, str | int]
    kind: SpanKind = SpanKind.INTERNAL
    error: str | None = None
    """The message of an ERROR status."""
    children: list["Step"] = field(default_factory=list)

    def walk(self) -> Iterator["Step"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def fail(self, error_type: str, message: str = "") -> None:
        self.attributes["error.type"] = error_type
        self.error = message


def record(root: Step) -> list[ReadableSpan]:
    """The spans of one new trace that ends now, ready for any of the SDK's exporters."""
    steps = list(root.walk())
    memory = InMemorySpanExporter()
    tracers = {service: _tracer(service, memory) for service in {step.service for step in steps}}
    clock = itertools.count(time.time_ns() - 2 * len(steps) * _TICK_NANOSECONDS, _TICK_NANOSECONDS)

    def run(step: Step, parent: Context) -> None:
        span = tracers[step.service].start_span(
            step.name, parent, step.kind, step.attributes, start_time=next(clock)
        )
        for child in step.children:
            run(child, set_span_in_context(span))
        if step.error is not None:
            span.set_status(StatusCode.ERROR, step.error)
        span.end(next(clock))

    run(root, Context())
    return list(memory.get_finished_spans())


def _tracer(service: str, memory: InMemorySpanExporter) -> Tracer:
    provider = TracerProvider(ALWAYS_ON, Resource({"service.name": service}), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(memory))
    return provider.get_tracer("spanwarden.examples")
