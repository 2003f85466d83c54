"""Generated traffic. Ids, keys and text vary from span to span, and again each time a batch is sent."""

import json
import random
import string
from dataclasses import dataclass

from spanwarden.audit.assemble.assembler import Assembler
from spanwarden.audit.extract.extractor import Extractor
from spanwarden.audit.settings import Settings
from spanwarden.otlp.json.decoder import from_json
from spanwarden.otlp.messages import REQUESTS
from spanwarden.otlp.signals import LOGS, METRICS, TRACES, Signal
from spanwarden.redaction.policy import Policy
from spanwarden.redaction.redactor import Redactor
from tests.support import captures
from tests.support.builders import merged, plain, records, span, traces

# Every id holds the salt, and each sending replaces it with a fresh one of the same length.
SALT = "SaltSalt"
MARKER = "xk9marker"
BATCH_SIZE = 512


@dataclass
class Batch:
    signal: Signal
    data: bytes
    records: int
    genai_traces: int


def count_records(request):
    """Spans, log records or data points."""
    if not isinstance(request, REQUESTS[METRICS]):
        return len(records(request))
    return sum(len(getattr(metric, metric.WhichOneof("data")).data_points) for metric in records(request))


class Writer:
    """Makes the spans of one app."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(3000)]
        words = [word.capitalize() if rng.random() < 0.1 else word for word in words]
        words += ["café", "naïve", "注文", "🙂"]
        self.prose = " ".join(rng.choices(words, [1 / n for n in range(1, len(words) + 1)], k=200_000))
        self.tools = [f"{rng.choice(words[:3000])}_{n}" for n in range(40)]
        self.own_keys = [f"app.{rng.choice(words[:3000])}.{n}" for n in range(200)]

    def text(self, size):
        size = int(size * self.rng.uniform(0.5, 1.5))
        start = self.rng.randrange(len(self.prose) - size)
        return f"{MARKER} {self.prose[start : start + size]}"

    def messages(self, role, size):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": self.text(size)}]}])

    def token(self):
        return f"{SALT}{self.rng.getrandbits(48):012x}"

    def span(self, name, attributes, parent, start, end, **fields):
        trace = None if parent else SALT.encode() + self.rng.randbytes(8)
        own_id = self.rng.randbytes(8)
        return span(
            name,
            attributes,
            id=own_id,
            parent=parent,
            trace=trace,
            start=start,
            end=end,
            flags=0x100,
            **fields,
        )

    def genai(self, operation, subject, attributes, *place, **fields):
        own = {self.rng.choice(self.own_keys): self.rng.choice([self.rng.randrange(1000), self.token()])}
        attributes = {"gen_ai.operation.name": operation, **attributes, **own}
        return self.span(f"{operation} {subject}", attributes, *place, **fields)

    def agent(self, who, size, *place):
        content = {
            "gen_ai.input.messages": self.messages("user", size * 0.5),
            "gen_ai.output.messages": self.messages("assistant", size * 0.3),
        }
        return self.genai("invoke_agent", who["gen_ai.agent.name"], who | content, *place, kind=1)

    def reply(self, size, tool):
        if tool is None:
            return {
                "gen_ai.response.finish_reasons": ["stop"],
                "gen_ai.output.messages": self.messages("assistant", size),
            }
        call = plain(tool.attributes)
        part = {
            "type": "tool_call",
            "id": call["gen_ai.tool.call.id"],
            "name": call["gen_ai.tool.name"],
            "arguments": {"query": self.text(size)},
        }
        messages = json.dumps([{"role": "assistant", "parts": [part]}])
        return {"gen_ai.response.finish_reasons": ["tool_calls"], "gen_ai.output.messages": messages}

    def chat(self, who, size, parent, start, asks_for=None):
        model = self.rng.choice(["gpt-4o-mini", "claude-sonnet-4", "gemini-2.5-flash"])
        attributes = who | {
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": model,
            "gen_ai.request.temperature": 0.2,
            "server.address": "api.example.com",
            "server.port": 443,
            "gen_ai.system_instructions": self.messages("system", size * 0.2),
            "gen_ai.input.messages": self.messages("user", size * 0.7),
            "gen_ai.response.id": self.token(),
            "gen_ai.response.model": model,
            "gen_ai.usage.input_tokens": self.rng.randrange(10_000),
            "gen_ai.usage.output_tokens": self.rng.randrange(1000),
            **self.reply(size * 0.3, asks_for),
        }
        return self.genai("chat", model, attributes, parent, start, start + 0.9, kind=3)

    def tool(self, who, size, parent, start, end):
        name = self.rng.choice(self.tools)
        attributes = who | {
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": self.token(),
            "gen_ai.tool.call.arguments": json.dumps({"query": self.text(size * 0.2)}),
            "gen_ai.tool.call.result": json.dumps({"answer": self.text(size * 0.6)}),
        }
        fails = self.rng.random() < 0.02
        attributes |= {"error.type": "TimeoutError"} if fails else {}
        return self.genai(
            "execute_tool", name, attributes, parent, start, end, error="timed out" if fails else None
        )

    def run(self, size):
        """A router that delegates to a worker: eight spans, in the order in which they end."""
        conversation = {"gen_ai.conversation.id": self.token()}
        router, worker = (conversation | {"gen_ai.agent.name": name} for name in ("router", "worker"))
        root = self.agent(router, size, None, 0, 9)
        delegation = self.tool(router, size, root, 1, 7)
        inner = self.agent(worker, size, delegation, 2, 6)
        lookup = self.tool(worker, size, inner, 3, 4)
        work = [
            self.chat(worker, size, inner, 2, lookup),
            lookup,
            self.chat(worker, size, inner, 5),
        ]
        return [
            self.chat(router, size, root, 0, delegation),
            *work,
            inner,
            delegation,
            self.chat(router, size, root, 8),
            root,
        ]

    def web_request(self):
        """Ten small spans, of which one is a model call."""
        order = self.rng.randrange(10**6)
        http = {"http.request.method": "GET", "http.response.status_code": 200, "server.address": "shop"}
        served = http | {"http.route": "/orders/{id}", "url.path": f"/orders/{order}", "url.scheme": "https"}
        root = self.span("GET /orders/{id}", served, None, 0, 9, kind=2)
        spans = [self.chat({}, 100, root, 1)]
        for n in range(8):
            table = self.rng.choice(self.tools)
            name, attributes = self.rng.choice(
                [
                    ("GET", http | {"url.full": f"https://shop/{table}/{order + n}"}),
                    (
                        f"SELECT {table}",
                        {
                            "db.system.name": "postgresql",
                            "db.query.text": f"SELECT * FROM {table} WHERE id = $1",
                        },
                    ),
                    (
                        f"load {table}",
                        {"code.function.name": table, self.rng.choice(self.own_keys): self.token()},
                    ),
                ]
            )
            spans.append(self.span(name, attributes, root, n, n + 0.5, kind=3))
        return [*spans, root]

    def batch(self, groups):
        resource = {
            "deployment.environment.name": "prod",
            "telemetry.sdk.language": "python",
            "host.name": "a",
        }
        spans = [one for group in groups for one in group]
        request = traces(*spans, service=f"service-{self.rng.randrange(5)}", resource=resource)
        return Batch(TRACES, request.SerializeToString(), len(spans), len(groups))


def agent_spans(seed, batch_size=BATCH_SIZE):
    writer = Writer(seed)
    return [
        writer.batch([writer.run(1800) for _ in range(batch_size // 8)]) for _ in range(8192 // batch_size)
    ]


def large_prompts(seed):
    """Batches of 40, about 2 MB each."""
    writer = Writer(seed)
    return [
        writer.batch([writer.run(writer.rng.randint(30_000, 80_000)) for _ in range(5)]) for _ in range(16)
    ]


def small_spans(seed):
    writer = Writer(seed)
    return [writer.batch([writer.web_request() for _ in range(BATCH_SIZE // 10)]) for _ in range(16)]


def captured_mix(seed, folder=captures.FOLDER):
    """One full batch of each capture's spans, and one of its logs if it has any."""
    rng = random.Random(seed)
    batches = []
    for capture in sorted(path for path in folder.iterdir() if path.is_dir()):
        for signal in (TRACES, LOGS):
            files = sorted(capture.glob(f"*-{signal.name}.*"))
            if files:
                batches.append(_repeated(signal, merged(*[_read(signal, path) for path in files]), rng))
    return batches


def _read(signal, path):
    data = path.read_bytes()
    return REQUESTS[signal].FromString(from_json(signal, data) if path.suffix == ".json" else data)


def _repeated(signal, request, rng):
    """Repeats the records under fresh trace ids, gathered by scope as an SDK's batch is."""
    envelopes = request.resource_spans if signal is TRACES else request.resource_logs
    kind = "spans" if signal is TRACES else "log_records"
    by_scope = {}
    for envelope in envelopes:
        for section in getattr(envelope, "scope_spans" if signal is TRACES else "scope_logs"):
            key = (envelope.resource.SerializeToString(), section.scope.SerializeToString())
            by_scope.setdefault(key, (envelope.resource, section.scope, []))[2].extend(getattr(section, kind))
    copies = [{} for _ in range(max(1, BATCH_SIZE // len(records(request))))]
    batch = type(request)()
    for resource, scope, originals in by_scope.values():
        if signal is TRACES:
            target = batch.resource_spans.add(resource=resource).scope_spans.add(scope=scope).spans
        else:
            target = batch.resource_logs.add(resource=resource).scope_logs.add(scope=scope).log_records
        for ids in copies:
            for original in originals:
                target.append(original)
                target[-1].trace_id = ids.setdefault(original.trace_id, SALT.encode() + rng.randbytes(8))
    data = batch.SerializeToString()
    return Batch(signal, data, len(records(batch)), _audited_traces(data) if signal is TRACES else 0)


def _audited_traces(data):
    assembler = Assembler(Settings())
    assembler.add(Extractor(Settings()).extract(Redactor(Policy()).index(TRACES, data)), 0.0)
    return len(assembler.close_all())


def salted(batch, number):
    return batch.data.replace(SALT.encode(), b"%08x" % number)
