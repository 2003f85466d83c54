"""Describes an agent's run as a tree of steps, and records it with the OpenTelemetry SDK."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import SpanKind, StatusCode, Tracer, get_current_span, set_span_in_context
from opentelemetry.util.types import Attributes

_TICK_NANOSECONDS = 50_000_000


@dataclass
class Step:
    """One span. Its children run one after another."""

    name: str
    service: str
    attributes: dict[str, Any]
    kind: SpanKind = SpanKind.INTERNAL
    error: str | None = None
    """The message of an ERROR status."""
    children: list["Step"] = field(default_factory=list)
    events: dict[str, Attributes] = field(default_factory=dict)
    link: Attributes = None
    """The attributes of a link to the span's parent."""

    def walk(self) -> Iterator["Step"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def fail(self, error_type: str, message: str = "") -> None:
        self.attributes["error.type"] = error_type
        self.error = message


def record(root: Step, resource: Attributes = None, scope: Attributes = None) -> list[ReadableSpan]:
    """The spans of one new trace that ends now, ready for any of the SDK's exporters."""
    steps = list(root.walk())
    memory = InMemorySpanExporter()
    tracers = {
        service: _tracer(Resource({**(resource or {}), "service.name": service}), scope, memory)
        for service in {step.service for step in steps}
    }
    ticks = sum(2 + len(step.events) for step in steps)
    clock = itertools.count(time.time_ns() - ticks * _TICK_NANOSECONDS, _TICK_NANOSECONDS)

    def run(step: Step, parent: Context) -> None:
        span = tracers[step.service].start_span(
            step.name, parent, step.kind, step.attributes, start_time=next(clock)
        )
        if step.link:
            span.add_link(get_current_span(parent).get_span_context(), step.link)
        for name, attributes in step.events.items():
            span.add_event(name, attributes, next(clock))
        for child in step.children:
            run(child, set_span_in_context(span))
        if step.error is not None:
            span.set_status(StatusCode.ERROR, step.error)
        span.end(next(clock))

    run(root, Context())
    return list(memory.get_finished_spans())


def _tracer(resource: Resource, scope: Attributes, memory: InMemorySpanExporter) -> Tracer:
    provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(memory))
    return provider.get_tracer("spanwarden.examples", attributes=scope)
