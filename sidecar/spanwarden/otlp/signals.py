"""The three OTLP signals and the names that the protocol gives each."""

from dataclasses import dataclass
from typing import Final


@dataclass(frozen=True, eq=False)
class Signal:
    name: str
    grpc_service: str
    http_path: str
    json_key: str
    """The top-level key of a request in OTLP/JSON."""
    rejected_key: str
    """The key of the counter in an OTLP/JSON partial success."""


_SERVICES: Final = "opentelemetry.proto.collector"

TRACES: Final = Signal(
    "traces", f"{_SERVICES}.trace.v1.TraceService", "/v1/traces", "resourceSpans", "rejectedSpans"
)
LOGS: Final = Signal(
    "logs", f"{_SERVICES}.logs.v1.LogsService", "/v1/logs", "resourceLogs", "rejectedLogRecords"
)
METRICS: Final = Signal(
    "metrics",
    f"{_SERVICES}.metrics.v1.MetricsService",
    "/v1/metrics",
    "resourceMetrics",
    "rejectedDataPoints",
)
SIGNALS: Final = {signal.name: signal for signal in (TRACES, LOGS, METRICS)}
