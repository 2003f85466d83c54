"""Generated telemetry of a web service that calls no model.

The keys and scopes are those of Python's FastAPI, SQLAlchemy and httpx instrumentations. Ids, ports and
URLs differ from request to request, and one request in fifty fails with a stack trace.
"""

import random
import uuid

from opentelemetry.proto.metrics.v1.metrics_pb2 import HistogramDataPoint, Metric

from benchmarks.traffic import BATCH_SIZE, SALT, Batch, count_records
from spanwarden.otlp.signals import LOGS, METRICS, TRACES
from tests.support.builders import event, key_values, log, logs, merged, metrics, nanos, span, traces

SERVICE = "orders"
RESOURCE = {
    "telemetry.sdk.language": "python",
    "telemetry.sdk.name": "opentelemetry",
    "telemetry.sdk.version": "1.45.2",
    "service.instance.id": "0e414312-c852-4292-9f79-9825c687dd89",
    "deployment.environment.name": "prod",
    "host.name": "orders-7d9c6b5f4-x2kqp",
}
TABLES = ["orders", "customers", "invoices", "shipments", "products", "payments", "carts", "returns"]
ROUTES = [
    f"/api/v1/{table}{rest}" for table in TABLES for rest in ("", "/{id}", "/{id}/items", "/{id}/notes")
]
BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10]
_PACKAGES = "/app/.venv/lib/python3.12/site-packages"
_AGENT = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.0.0 Safari/537.36"
)


class Request:
    """One request to the service, with the spans and log records that it leaves, each under its scope."""

    def __init__(self, rng):
        self.rng = rng
        self.method = rng.choice(["GET", "GET", "GET", "POST"])
        self.route = rng.choice(ROUTES)
        self.table = self.route.split("/")[3]
        self.id = str(uuid.UUID(int=rng.getrandbits(128)) if rng.random() < 0.3 else rng.randrange(10**7))
        self.path = self.route.replace("{id}", self.id)
        self.query = f"page={rng.randrange(50)}&sort=created" if rng.random() < 0.3 else ""
        self.client = f"10.2.{rng.randrange(256)}.{rng.randrange(256)}", rng.randrange(32768, 61000)
        self.called = f"http://stock.internal:8080/stock/{rng.randrange(10**6)}?warehouse=north"
        self.failed = rng.random() < 0.02
        self.status = 500 if self.failed else 200
        self.root = self._served()

    def _span(self, name, attributes, **fields):
        return span(name, attributes, id=self.rng.randbytes(8), flags=0x100, **fields)

    def _exception(self):
        frame = (
            '  File "{}/starlette/routing.py", line {}, in handle\n    await self.app(scope, receive, send)\n'
        )
        frames = "".join(frame.format(_PACKAGES, self.rng.randrange(900)) for _ in range(20))
        message = f"connection refused while saving {self.id}"
        stack = f"Traceback (most recent call last):\n{frames}ConnectionError: {message}\n"
        return {
            "exception.type": "ConnectionError",
            "exception.message": message,
            "exception.stacktrace": stack,
        }

    def _served(self):
        attributes = {
            "http.request.method": self.method,
            "http.route": self.route,
            "http.response.status_code": self.status,
            "url.scheme": "http",
            "url.path": self.path,
            "server.address": "orders.internal",
            "server.port": 8000,
            "network.protocol.version": "1.1",
            "client.address": self.client[0],
            "client.port": self.client[1],
            "user_agent.original": _AGENT.format(self.rng.randrange(120, 140)),
        } | ({"url.query": self.query} if self.query else {})
        failure = {"error": "", "events": [event("exception", self._exception())]} if self.failed else {}
        trace = SALT.encode() + self.rng.randbytes(8)
        return self._span(f"{self.method} {self.route}", attributes, trace=trace, end=9, kind=2, **failure)

    def spans(self):
        database = {"db.system": "postgresql", "db.name": "shop", "net.peer.name": "db.internal"}
        yield "sqlalchemy", self._span("connect", database, parent=self.root, kind=3)
        for table in (self.table, self.rng.choice(TABLES)):
            statement = f"SELECT {table}.id, {table}.status FROM {table} WHERE {table}.id = %(id_1)s LIMIT 50"
            attributes = database | {"db.statement": statement}
            yield "sqlalchemy", self._span("SELECT shop", attributes, parent=self.root, kind=3)
        call = {"http.request.method": "GET", "url.full": self.called, "http.response.status_code": 200}
        yield (
            "httpx",
            self._span("GET", call | {"server.address": "stock.internal"}, parent=self.root, kind=3),
        )
        for step in ("start", "body"):
            attributes = {"asgi.event.type": f"http.response.{step}"}
            yield "fastapi", self._span(f"{self.root.name} http send", attributes, parent=self.root, kind=1)
        yield "fastapi", self.root

    def _log(self, text, file, attributes=None):
        source = {"code.file.path": file, "code.function.name": "send", "code.line.number": 494}
        return log(text, source | (attributes or {}), span=self.root, severity_number=9, severity_text="INFO")

    def logs(self):
        called = f'HTTP Request: GET {self.called} "HTTP/1.1 200 OK"'
        yield "httpx", self._log(called, f"{_PACKAGES}/httpx/_client.py")
        own = self._exception() if self.failed else {"order_id": self.id}
        yield SERVICE, self._log(f"{self.table} {self.id} was read", "/app/orders/api.py", own)
        target = self.path + (f"?{self.query}" if self.query else "")
        access = '{}:{} - "{} {} HTTP/1.1" {}'.format(*self.client, self.method, target, self.status)
        yield "uvicorn.access", self._log(access, f"{_PACKAGES}/uvicorn/protocols/http/h11_impl.py")


def _batch(signal, by_scope):
    build = {TRACES: traces, LOGS: logs, METRICS: metrics}[signal]
    parts = [
        build(*items, service=SERVICE, resource=RESOURCE, scope=scope) for scope, items in by_scope.items()
    ]
    request = merged(*parts)
    return Batch(signal, request.SerializeToString(), count_records(request), 0)


def _records(seed, signal, records_of, scope_prefix=""):
    rng = random.Random(seed)
    batches = []
    for _ in range(32):
        by_scope = {}
        while sum(map(len, by_scope.values())) < BATCH_SIZE:
            for scope, record in records_of(Request(rng)):
                by_scope.setdefault(scope_prefix + scope, []).append(record)
        batches.append(_batch(signal, by_scope))
    return batches


def service_spans(seed):
    return _records(seed, TRACES, Request.spans, "opentelemetry.instrumentation.")


def service_logs(seed):
    return _records(seed, LOGS, Request.logs)


def service_metrics(seed):
    """Four histograms, each with a point for every route, method and status."""
    rng = random.Random(seed)
    common = {"url.scheme": "http", "network.protocol.version": "1.1", "server.address": "orders.internal"}
    series = [
        key_values(
            common | {"http.route": route, "http.request.method": method, "http.response.status_code": status}
        )
        for route in ROUTES
        for method in ("GET", "POST")
        for status in (200, 500)
    ]

    def point(attributes):
        counts = [rng.randrange(1000) for _ in range(len(BOUNDS) + 1)]
        times = {"start_time_unix_nano": nanos(0), "time_unix_nano": nanos(60)}
        totals = {"count": sum(counts), "sum": rng.uniform(1, 900), "min": 0.001, "max": 12}
        return HistogramDataPoint(
            attributes=attributes, bucket_counts=counts, explicit_bounds=BOUNDS, **times, **totals
        )

    def histogram(name):
        points = [point(attributes) for attributes in series]
        return Metric(
            name=f"http.server.{name}", histogram={"data_points": points, "aggregation_temporality": 2}
        )

    names = ("request.duration", "request.body.size", "response.body.size", "queue.duration")
    scope = "opentelemetry.instrumentation.fastapi"
    return [_batch(METRICS, {scope: [histogram(name) for name in names]}) for _ in range(16)]
