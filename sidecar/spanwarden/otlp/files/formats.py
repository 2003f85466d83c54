"""Tells which format a parsed JSON value is in, and turns it into OTLP requests."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

from spanwarden.otlp.errors import LimitError, MalformedError
from spanwarden.otlp.files import jaeger, python_sdk, spans, zipkin
from spanwarden.otlp.files.spans import Json, Record
from spanwarden.otlp.json.decoder import REQUEST_KEYS, from_json
from spanwarden.otlp.json.parser import dumps
from spanwarden.otlp.signals import LOGS, TRACES, Signal

READABLE = "OTLP, Jaeger's JSON, Tempo's export, Zipkin v2 or the Python SDK's JSON"
# Jaeger's UI and API, Jaeger's API v3 and Tempo's API v2 put what they return under one of these keys.
_WRAPPERS = ("data", "result", "trace")
_LEVELS = {TRACES: ("scopeSpans", "spans"), LOGS: ("scopeLogs", "logRecords")}

SIGNATURE = re.compile(
    rb'"(?:resource_?(?i:spans|logs|metrics)|scopeSpans|instrumentationLibrarySpans|spanID|localEndpoint)"\s*:'
    rb'|"traceId"\s*:|"context"\s*:\s*\{\s*"(?:trace_|span_id)|"severity_number"\s*:'
)
"""Keys that may mean that JSON text is in one of the formats."""


class UnknownFormatError(MalformedError):
    """The JSON is in none of the formats."""


@dataclass(frozen=True)
class _Format:
    name: str
    signal: Signal
    recognises: Callable[[Json], bool]
    convert: Callable[[list[Json]], Iterator[Record]]


_FORMATS = (
    _Format("Jaeger's JSON", TRACES, jaeger.is_trace, jaeger.convert),
    _Format("Zipkin v2", TRACES, zipkin.is_span, zipkin.convert),
    _Format("the Python SDK's span JSON", TRACES, python_sdk.is_span, python_sdk.convert_spans),
    _Format("the Python SDK's log JSON", LOGS, python_sdk.is_log, python_sdk.convert_logs),
)


def requests(value: object) -> Iterator[tuple[Signal, bytes] | MalformedError]:
    """Each request in the value as protobuf, and an error for each part that cannot be read."""
    for form, group in groupby(_documents(value), _format_of):
        documents = [each if isinstance(each, dict) else {"": each} for each in group]
        if form is None:
            for document in documents:
                yield from _otlp(document)
            continue
        try:
            yield from _otlp(_converted(form, documents))
        except MalformedError as error:
            yield error


def _documents(value: object) -> Iterator[object]:
    """Takes off the lists and wrappers around the documents."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += reversed(value)
        elif inner := _wrapped(value):
            waiting += inner
        else:
            yield value


def _wrapped(value: object) -> list[object]:
    if not isinstance(value, dict) or _format_of(value) or not value.keys().isdisjoint(REQUEST_KEYS):
        return []
    return [value[key] for key in _WRAPPERS if isinstance(value.get(key), list | dict)]


def _format_of(document: object) -> _Format | None:
    return next((form for form in _FORMATS if isinstance(document, dict) and form.recognises(document)), None)


def _converted(form: _Format, documents: list[Json]) -> Json:
    """Errors name a key of the format at most, because a value may be content."""
    try:
        return {form.signal.json_key: spans.resources(form.convert(documents), *_LEVELS[form.signal])}
    except KeyError as error:
        raise MalformedError(f"it looks like {form.name}, but the key {error} is missing") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError):
        raise MalformedError(f"it looks like {form.name}, but an id, time or tag is malformed") from None
    except RecursionError:
        raise LimitError("nesting", "the JSON is nested too deeply") from None


def _otlp(document: Json) -> Iterator[tuple[Signal, bytes] | MalformedError]:
    """In a file, one document may hold several signals."""
    signals = dict.fromkeys(signal for key, signal in REQUEST_KEYS.items() if key in document)
    if document and not signals:
        yield UnknownFormatError(f"JSON that is not {READABLE}")
    for signal in signals:
        own = {key: value for key, value in document.items() if REQUEST_KEYS.get(key) is signal}
        try:
            yield signal, from_json(signal, dumps(own), limited=False)
        except MalformedError as error:
            yield error
