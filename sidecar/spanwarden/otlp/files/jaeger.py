"""Converts Jaeger's JSON, as its UI downloads it and its query API returns it."""

from collections.abc import Iterator

from spanwarden.otlp.files import spans
from spanwarden.otlp.files.spans import Json, Record

_NUMBERS = {"int64": int, "float64": float}


def is_trace(document: Json) -> bool:
    return "traceID" in document and "spans" in document


def convert(traces: list[Json]) -> Iterator[Record]:
    for trace in traces:
        for span in trace["spans"]:
            process = span.get("process") or trace["processes"].get(span["processID"], {})
            resource = _tags(process.get("tags"))
            if service := process.get("serviceName"):
                resource["service.name"] = service
            yield spans.tagged(_fields(span), _tags(span.get("tags")), resource)


def _fields(span: Json) -> Json:
    fields = spans.ids(span["traceID"], span["spanID"]) | spans.times(span["startTime"], span["duration"])
    parent = spans.padded(span.get("parentSpanID"))
    links = []
    for reference in span.get("references") or []:
        other = spans.ids(reference["traceID"], reference["spanID"])
        is_parent = reference["refType"] == "CHILD_OF" and other["traceId"] == fields["traceId"]
        if is_parent and parent in (None, other["spanId"]):
            parent = other["spanId"]
        else:
            links.append(other)
    events = [_event(log) for log in span.get("logs") or []]
    return fields | {"name": span["operationName"], "parentSpanId": parent, "links": links, "events": events}


def _event(log: Json) -> Json:
    values = _tags(log.get("fields"))
    name = values.pop("event") if isinstance(values.get("event"), str) else "log"
    return {
        "name": name,
        "timeUnixNano": spans.nanos(log["timestamp"]),
        "attributes": spans.attributes(values),
    }


def _tags(tags: list[Json] | None) -> Json:
    return {tag["key"]: _value(tag) for tag in tags or []}


def _value(tag: Json) -> object:
    """Jaeger quotes an integer that JavaScript would round, and writes a whole float with no point."""
    value = tag.get("value")
    number = _NUMBERS.get(tag.get("type", ""))
    return number(value) if number and value is not None else value
