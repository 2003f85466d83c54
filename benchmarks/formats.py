"""Writes batches in the file formats of the Collector, Tempo, Jaeger, Zipkin and the Python SDK."""

import json
from datetime import UTC, datetime

import orjson

from spanwarden.otlp.json.encoder import to_json
from spanwarden.otlp.messages import REQUESTS
from spanwarden.otlp.signals import TRACES
from tests.support.builders import plain

KINDS = ("INTERNAL", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")
JAEGER_TYPES = {str: "string", bool: "bool", int: "int64", float: "float64"}


def framed(requests):
    return (len(data).to_bytes(4) + data for data in requests)


def json_lines(requests):
    return (to_json(TRACES, data) + b"\n" for data in requests)


def tempo(requests):
    """One document, under the name that OTLP had before 1.0."""
    yield to_json(TRACES, b"".join(requests)).replace(b"resourceSpans", b"batches", 1)


def jaeger(requests):
    traces = {}
    for resource, span in _spans(requests):
        trace_id = span.trace_id.hex()
        process = {"serviceName": resource["service.name"], "tags": _jaeger_tags(resource)}
        trace = traces.setdefault(trace_id, {"traceID": trace_id, "spans": [], "processes": {"p1": process}})
        parent = {"refType": "CHILD_OF", "traceID": trace_id, "spanID": span.parent_span_id.hex()}
        fields = {
            "traceID": trace_id,
            "spanID": span.span_id.hex(),
            "operationName": span.name,
            "references": [parent] if span.parent_span_id else [],
            "startTime": span.start_time_unix_nano // 1000,
            "duration": _micros(span),
            "tags": _jaeger_tags(_tags(span) | {"span.kind": KINDS[span.kind].lower()}),
            "processID": "p1",
        }
        trace["spans"].append(fields)
    yield orjson.dumps({"data": list(traces.values())})


def zipkin(requests):
    yield orjson.dumps([_zipkin_span(resource, span) for resource, span in _spans(requests)])


def console_spans(requests):
    for resource, span in _spans(requests):
        yield _printed(
            name=span.name,
            context={"trace_id": _hex(span.trace_id), "span_id": _hex(span.span_id), "trace_state": "[]"},
            kind=f"SpanKind.{KINDS[span.kind]}",
            parent_id=_hex(span.parent_span_id),
            start_time=_iso(span.start_time_unix_nano),
            end_time=_iso(span.end_time_unix_nano),
            status={"status_code": "ERROR" if span.status.code == 2 else "UNSET"},
            attributes=plain(span.attributes),
            events=[],
            links=[],
            resource={"attributes": resource, "schema_url": ""},
        )


def console_logs(requests):
    """Each span, and a log record in it."""
    requests = list(requests)
    for printed, (resource, span) in zip(console_spans(requests), _spans(requests), strict=True):
        yield printed + _printed(
            body=f"{span.name} took {_micros(span)} microseconds",
            severity_number=9,
            attributes={"code.function.name": "run"},
            timestamp=_iso(span.end_time_unix_nano),
            trace_id=_hex(span.trace_id),
            span_id=_hex(span.span_id),
            resource={"attributes": resource, "schema_url": ""},
        )


def _spans(requests):
    for data in requests:
        for part in REQUESTS[TRACES].FromString(data).resource_spans:
            resource = plain(part.resource.attributes)
            yield from ((resource, span) for scope in part.scope_spans for span in scope.spans)


def _tags(span):
    tags = {key: json.dumps(v) if isinstance(v, list) else v for key, v in plain(span.attributes).items()}
    return tags | ({"otel.status_code": "ERROR"} if span.status.code == 2 else {})


def _jaeger_tags(values):
    return [{"key": key, "type": JAEGER_TYPES[type(value)], "value": value} for key, value in values.items()]


def _zipkin_span(resource, span):
    return {
        "traceId": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "parentId": span.parent_span_id.hex() or None,
        "name": span.name,
        "kind": KINDS[span.kind] if span.kind > 1 else None,
        "timestamp": span.start_time_unix_nano // 1000,
        "duration": _micros(span),
        "localEndpoint": {"serviceName": resource["service.name"]},
        "tags": {key: str(value) for key, value in (resource | _tags(span)).items()},
    }


def _printed(**fields):
    return json.dumps(fields, indent=4).encode() + b"\n"


def _micros(span):
    return (span.end_time_unix_nano - span.start_time_unix_nano) // 1000


def _hex(raw):
    return f"0x{raw.hex()}" if raw else None


def _iso(nanos):
    return datetime.fromtimestamp(nanos / 1e9, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
