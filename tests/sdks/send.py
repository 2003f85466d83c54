"""Sends one agent run, a log event and a metric point to the endpoint that the standard variables name."""

import os
import sys
from importlib import import_module

from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

TRANSPORT = {"grpc": "grpc", "http/protobuf": "http"}[os.environ["OTEL_EXPORTER_OTLP_PROTOCOL"]]


def exporter(module, name):
    return getattr(import_module(f"opentelemetry.exporter.otlp.proto.{TRANSPORT}.{module}"), name)()


secret = sys.argv[1]
resource = Resource({"service.name": "support"})
traces = TracerProvider(resource=resource)
traces.add_span_processor(BatchSpanProcessor(exporter("trace_exporter", "OTLPSpanExporter")))
logs = LoggerProvider(resource=resource)
logs.add_log_record_processor(BatchLogRecordProcessor(exporter("log_exporter", "OTLPLogExporter")))
metrics = MeterProvider(
    [PeriodicExportingMetricReader(exporter("metric_exporter", "OTLPMetricExporter"))], resource
)

tracer = traces.get_tracer("app")
common = {"gen_ai.agent.name": "router", "gen_ai.conversation.id": "conv-1"}
content = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": secret}
usage = {"gen_ai.usage.input_tokens": 12, "gen_ai.request.temperature": 0.5}
try:
    with (
        tracer.start_as_current_span(
            "invoke_agent router", attributes=common | {"gen_ai.operation.name": "invoke_agent"}
        ) as agent,
        tracer.start_as_current_span("chat small", attributes=common | content | usage),
    ):
        logs.get_logger("app").emit(event_name="gen_ai.user.message", body={"content": secret})
        metrics.get_meter("app").create_histogram("gen_ai.client.token.usage").record(12, content)
        raise RuntimeError(secret)
except RuntimeError:
    print(f"{agent.get_span_context().trace_id:032x}")
