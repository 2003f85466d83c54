"""Builds traces, logs and metrics with the official protobuf classes.

    root = span("invoke_agent router", {"gen_ai.agent.name": "router"}, id=1)
    tool = span("execute_tool refund", parent=root, error="declined")
    data = traces(root, tool, service="support").SerializeToString()

Ids may be small integers. Times are in seconds after EPOCH. Other keywords set protobuf fields.
"""

import itertools

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.metrics.v1.metrics_pb2 import Exemplar, Metric, NumberDataPoint
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

EPOCH = 1_800_000_000

_span_ids = itertools.count(1 << 32)
_SCALARS = {
    bool: "bool_value",
    int: "int_value",
    float: "double_value",
    str: "string_value",
    bytes: "bytes_value",
}


def any_value(value):
    if value is None:
        return AnyValue()
    if isinstance(value, dict):
        return AnyValue(kvlist_value={"values": key_values(value)})
    if isinstance(value, list | tuple):
        return AnyValue(array_value={"values": [any_value(item) for item in value]})
    return AnyValue(**{_SCALARS[type(value)]: value})


def key_values(attributes):
    """Takes a dict, or a list of pairs where a key must occur twice."""
    pairs = attributes.items() if isinstance(attributes, dict) else attributes or ()
    return [KeyValue(key=key, value=any_value(value)) for key, value in pairs]


def plain(value):
    """The Python form of an AnyValue or of a list of attributes."""
    if not isinstance(value, AnyValue):
        return {pair.key: plain(pair.value) for pair in value}
    kind = value.WhichOneof("value")
    if kind == "kvlist_value":
        return plain(value.kvlist_value.values)
    if kind == "array_value":
        return [plain(item) for item in value.array_value.values]
    return kind and getattr(value, kind)


def trace_id(value):
    return value.to_bytes(16) if isinstance(value, int) else value


def span_id(value):
    if isinstance(value, Span):
        return value.span_id
    return value.to_bytes(8) if isinstance(value, int) else value


def nanos(seconds):
    return EPOCH * 10**9 + round(seconds * 10**9)


def span(
    name="span", attributes=None, *, id=None, parent=None, trace=None, start=0, end=None, error=None, **fields
):
    """`parent` is a span, whose trace this one joins, or an id. `error` is the message of an ERROR status."""
    if trace is None:
        trace = parent.trace_id if isinstance(parent, Span) else 1
    if error is not None:
        fields["status"] = Status(code=Status.STATUS_CODE_ERROR, message=error)
    return Span(
        name=name,
        attributes=key_values(attributes),
        trace_id=trace_id(trace),
        span_id=span_id(next(_span_ids) if id is None else id),
        parent_span_id=span_id(parent),
        start_time_unix_nano=nanos(start),
        end_time_unix_nano=nanos(start + 1 if end is None else end),
        **fields,
    )


def event(name, attributes=None, *, time=0):
    return Span.Event(name=name, attributes=key_values(attributes), time_unix_nano=nanos(time))


def link(target, attributes=None):
    return Span.Link(trace_id=target.trace_id, span_id=target.span_id, attributes=key_values(attributes))


def log(body=None, attributes=None, *, span=None, time=0, **fields):
    if span is not None:
        fields.update(trace_id=span.trace_id, span_id=span.span_id)
    if body is not None:
        fields["body"] = any_value(body)
    return LogRecord(attributes=key_values(attributes), time_unix_nano=nanos(time), **fields)


def point(value=1, attributes=None, *, exemplar=None, time=0):
    """`exemplar` is the attributes of one exemplar."""
    exemplars = [] if exemplar is None else [Exemplar(as_int=1, filtered_attributes=key_values(exemplar))]
    return NumberDataPoint(
        attributes=key_values(attributes),
        time_unix_nano=nanos(time),
        exemplars=exemplars,
        **{"as_int" if isinstance(value, int) else "as_double": value},
    )


def counter(name, *points):
    return Metric(name=name, sum={"data_points": points, "aggregation_temporality": 2, "is_monotonic": True})


def _request(request, fields, items, service="app", resource=None, scope="tests", scope_attributes=None):
    resources_field, scopes_field, items_field = fields
    identity = {"service.name": service} if service is not None else {}
    section = {"scope": {"name": scope, "attributes": key_values(scope_attributes)}, items_field: items}
    attributes = key_values(identity | (resource or {}))
    return request(**{resources_field: [{"resource": {"attributes": attributes}, scopes_field: [section]}]})


def traces(*spans, **envelope):
    """A request. Keywords: `service`, `resource` (attributes), `scope` (a name), `scope_attributes`."""
    return _request(ExportTraceServiceRequest, ("resource_spans", "scope_spans", "spans"), spans, **envelope)


def logs(*log_records, **envelope):
    fields = ("resource_logs", "scope_logs", "log_records")
    return _request(ExportLogsServiceRequest, fields, log_records, **envelope)


def metrics(*items, **envelope):
    fields = ("resource_metrics", "scope_metrics", "metrics")
    return _request(ExportMetricsServiceRequest, fields, items, **envelope)


def merged(first, *others):
    """One request that holds the resources of several."""
    return type(first).FromString(b"".join(request.SerializeToString() for request in (first, *others)))


def records(request):
    """The spans, log records or metrics of a request, in order."""
    if isinstance(request, ExportTraceServiceRequest):
        return [r for part in request.resource_spans for scope in part.scope_spans for r in scope.spans]
    if isinstance(request, ExportLogsServiceRequest):
        return [r for part in request.resource_logs for scope in part.scope_logs for r in scope.log_records]
    return [r for part in request.resource_metrics for scope in part.scope_metrics for r in scope.metrics]
