"""Converts Zipkin's v2 JSON, as exporters post it and as Zipkin's UI and API return it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b

import orjson

from spanwarden.otlp.files import spans
from spanwarden.otlp.files.spans import Json, Record

SHARED = re.compile(rb'"shared"\s*:(?!\s*(?:false|null))')
"""The mark of a span that `convert` must see together with the rest of its trace."""

# Zipkin v1 and the span JSON of the JavaScript SDK have `traceId` and `id` too, and their data under these.
_OF_OTHER_FORMATS = {"binaryAnnotations", "attributes"}
_OF_ZIPKIN = {"localEndpoint", "remoteEndpoint", "tags", "timestamp"}
# Exporters copy the resource into each span's tags. These say which service it is, and go back.
_RESOURCE_KEY = re.compile(
    r"service\.(?:name|namespace|version|instance\.id)|deployment\.environment(?:\.name)?"
    r"|telemetry\.sdk\.(?:name|language|version)"
)
# Every tag is text. Only a quantity becomes a number again, because redaction is stricter with ids.
_QUANTITY_KEY = re.compile(
    r"(?:tokens|token_count\.[\w.]+|[._](?:count|port|size|status_code|temperature|top_[pk]|penalty|seed))$"
)
_is_of_resource = lru_cache(1024)(_RESOURCE_KEY.fullmatch)
_is_quantity = lru_cache(1024)(_QUANTITY_KEY.search)
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?")
_BOOLEANS = {"true": True, "false": False}
# An event with attributes: `"name":{...}` from Java, `name: {...}` from Go, `name|{...}|0` from the
# Collector, and `{"name": {...}}` from Python.
_EVENTS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r'"([^"]*)": ?(\{.*\})',
        r'\{"([^"]*)": ?(\{.*\})\}',
        r"([^{]*)\|(\{.*\})\|\d+",
        r"([^{]*): (\{.*\})",
    )
]


def is_span(document: Json) -> bool:
    keys = document.keys()
    return {"traceId", "id"} <= keys and keys.isdisjoint(_OF_OTHER_FORMATS) and bool(keys & _OF_ZIPKIN)


def convert(found: list[Json]) -> Iterator[Record]:
    """Both sides of a call may share one id. The server's side then becomes a child with an id of its own."""
    clients = {(span["traceId"], span["id"]) for span in found if not span.get("shared")}
    servers = {
        (span["traceId"], span["id"], _service(span))
        for span in found
        if span.get("shared") and (span["traceId"], span["id"]) in clients
    }
    for span in found:
        trace, own, parent, service = span["traceId"], span["id"], span.get("parentId"), _service(span)
        if span.get("shared") and (trace, own, service) in servers:
            own, parent = _server_id(own, service), own
        elif (trace, parent, service) in servers:
            parent = _server_id(span["parentId"], service)
        yield _record(span, spans.ids(trace, own) | {"parentSpanId": spans.padded(parent)})


def _service(span: Json) -> str:
    return str((span.get("localEndpoint") or {}).get("serviceName") or "")


def _server_id(shared: str, service: str) -> str:
    return blake2b(ascii((shared, service)).encode(), digest_size=8).hexdigest()


def _record(span: Json, fields: Json) -> Record:
    tags = {key: _typed(key, value) for key, value in (span.get("tags") or {}).items()}
    resource = {"service.name": _service(span)} if _service(span) else {}
    resource |= {key: tags.pop(key) for key in list(tags) if _is_of_resource(key)}
    if span.get("kind"):
        tags["span.kind"] = span["kind"]
    if peer := (span.get("remoteEndpoint") or {}).get("serviceName"):
        tags.setdefault("peer.service", peer)
    fields |= spans.times(span.get("timestamp"), span.get("duration"))
    fields["name"] = span.get("name")
    fields["events"] = [_event(annotation) for annotation in span.get("annotations") or []]
    fields["links"] = [_link(str(tags.pop(key))) for key in list(tags) if key.startswith("otlp.link.")]
    return spans.tagged(fields, tags, resource)


def _typed(key: str, value: object) -> object:
    if not isinstance(value, str):
        return value
    if _is_quantity(key) and _NUMBER.fullmatch(value):
        return orjson.loads(value)
    return _BOOLEANS.get(value, value)


def _event(annotation: Json) -> Json:
    event = {"name": annotation["value"], "timeUnixNano": spans.nanos(annotation["timestamp"])}
    for form in _EVENTS:
        if parts := form.fullmatch(annotation["value"]):
            with suppress(orjson.JSONDecodeError):
                return event | {"name": parts[1], "attributes": spans.attributes(orjson.loads(parts[2]))}
    return event


def _link(tag: str) -> Json:
    """The Collector writes `trace id|span id|trace state|attributes|dropped count`."""
    trace_id, span_id, _, values = tag.rpartition("|")[0].split("|", 3)
    return spans.ids(trace_id, span_id) | {"attributes": spans.attributes(orjson.loads(values))}
