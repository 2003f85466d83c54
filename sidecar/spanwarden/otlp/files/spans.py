"""What the converters of other trace formats share: OTLP/JSON's building blocks, and the standard tags.

Jaeger and Zipkin have no fields for a span's scope or status. OpenTelemetry's exporters put those in tags.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

Json = dict[str, Any]

_KINDS = {"internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}
_STATUS_CODES = {"OK": 1, "ERROR": 2}
_ERROR = _STATUS_CODES["ERROR"]
_DROPPED = ("attributes", "events", "links")
_LIST_OF_STRINGS = re.compile(r'\[\s*"')


class Record(NamedTuple):
    """A span or log record in OTLP/JSON, with its resource's attributes and its scope."""

    fields: Json
    resource: Json
    scope: Json


def resources(records: Iterable[Record], scopes_key: str, records_key: str) -> list[Json]:
    """The records under their resources and scopes, as a request lists them."""
    found: dict[str, Json] = {}
    members: dict[tuple[str, str], list[Json]] = {}
    for fields, resource, scope in records:
        name = (repr(resource), repr(scope))
        if name not in members:
            members[name] = []
            envelope = found.setdefault(
                name[0], {"resource": {"attributes": attributes(resource)}, scopes_key: []}
            )
            envelope[scopes_key].append({"scope": scope, records_key: members[name]})
        members[name].append(fields)
    return list(found.values())


def attributes(values: Json | None) -> list[Json]:
    return [
        {"key": key, "value": {"stringValue": value} if isinstance(value, str) else any_value(value)}
        for key, value in (values or {}).items()
    ]


def any_value(value: object) -> Json:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int() if -(2**63) <= value < 2**63:
            return {"intValue": value}
        case int() | float():
            return {"doubleValue": str(value)}  # JSON has no number for NaN.
        case list():
            return {"arrayValue": {"values": [any_value(item) for item in value]}}
        case dict():
            return {"kvlistValue": {"values": attributes(value)}}
    return {}


def ids(trace_id: str, span_id: str) -> Json:
    return {"traceId": padded(trace_id, 32), "spanId": padded(span_id)}


def padded(hex_id: str | None, digits: int = 16) -> str | None:
    """Older tracers leave out an id's leading zeros, or use only 64 bits of a trace id."""
    return hex_id.removeprefix("0x").zfill(digits) if hex_id else None


def times(start_micros: int | str | None, duration_micros: int | str | None) -> Json:
    start = nanos(start_micros)
    return {"startTimeUnixNano": start, "endTimeUnixNano": start + nanos(duration_micros)}


def nanos(micros: int | str | None) -> int:
    return int(micros or 0) * 1000


def kind(name: str | None) -> int:
    return _KINDS.get((name or "").lower(), _KINDS["internal"])


def status(code: str | None, message: str | None) -> Json:
    return {"code": _STATUS_CODES.get(code or "", 0), "message": message}


def tagged(fields: Json, tags: Json, resource: Json) -> Record:
    """Completes a span from its tags. Those that stand for no field of OTLP are its attributes."""
    scope = {}
    for part in ("name", "version"):
        older = tags.pop(f"otel.library.{part}", None)
        scope[part] = tags.pop(f"otel.scope.{part}", older)
    fields["kind"] = kind(tags.pop("span.kind", None))
    fields["status"] = _tagged_status(tags)
    fields["traceState"] = tags.pop("w3c.tracestate", None)
    for part in _DROPPED:
        fields[f"dropped_{part}_count"] = tags.pop(f"otel.dropped_{part}_count", None)
    tags |= {key: _unflattened(value) for key, value in tags.items() if key.endswith("s")}
    fields["attributes"] = attributes(tags)
    return Record(fields, resource, scope)


def _tagged_status(tags: Json) -> Json:
    """In Jaeger the tag `error` is a boolean. In Zipkin it is the message, which may be empty."""
    found = status(tags.pop("otel.status_code", None), tags.pop("otel.status_description", None))
    error = tags.pop("error", False)
    if error not in (False, "false"):
        found["code"] = _ERROR
        if isinstance(error, str) and error != "true":
            found["message"] = found["message"] or error
    return found


def _unflattened(value: object) -> object:
    """A tag cannot hold a list, so one such as `gen_ai.response.finish_reasons` arrives as JSON text."""
    if isinstance(value, str) and _LIST_OF_STRINGS.match(value):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value
