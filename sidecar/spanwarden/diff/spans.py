"""What a diff compares of each span, and the packed form in which millions of spans wait for it.

What many spans have in common is kept once, as a `Form`. The rest is compressed, in shards that each
hold whole traces, so that only one shard of each side need be unpacked at a time.
"""

from typing import Final, final

from librt.strings import BytesWriter, read_i64_le, write_i64_le
from mypy_extensions import i64, mypyc_attr

from spanwarden.audit import traits
from spanwarden.audit.extract.hints import read_traits
from spanwarden.conventions import catalogue, facts, keys
from spanwarden.conventions.identity import Identity
from spanwarden.otlp.inflate import zstd
from spanwarden.otlp.wire.batch import TEXTS, Batch, Node
from spanwarden.otlp.wire.keys import Key
from spanwarden.otlp.wire.primitives import read_extent, read_varint, write_varint
from spanwarden.otlp.wire.values import read_value

SHARDS: Final = 64
NAME_FACTS: Final = frozenset(
    {facts.OPERATION, facts.AGENT, facts.WORKFLOW, facts.TOOL, facts.MODEL, facts.PROVIDER}
    | {facts.ERROR_TYPE, facts.MCP_METHOD, facts.SPAN_KIND, facts.ENTITY, facts.SERVICE}
)

_ID_FACTS: Final = (facts.CONVERSATION, facts.SESSION, facts.USER, facts.AGENT_ID, facts.CALL_ID)
# These three have a bit for each of their facts.
_NAMES: Final[i64] = sum([1 << fact for fact in NAME_FACTS])
_IDS: Final[i64] = sum([1 << fact for fact in (*_ID_FACTS, facts.MCP_SESSION, facts.REQUEST_ID)])
_USAGE: Final[i64] = sum(
    [1 << fact for name, fact in facts.FACTS.items() if name.endswith("_tokens") or "usage" in name]
)
_USAGE_NAMESPACE: Final = keys.INPUT_TOKENS.rpartition(".")[0] + "."
_FAILED_BY_RESULT: Final[i64] = traits.IS_ERROR_RESULT | traits.FAILURE_RESULT
_NO_TRACE_ID: Final = bytes(16)
_BLOCK: Final = 32 << 10

Form = tuple[str, str, str, int, int, bool, bool, tuple[str, ...]]
"""The fields that `Span` takes from it. The last has two texts for each attribute: its key, and its value if
that is a name."""


@final
@mypyc_attr(acyclic=True)
class Span:
    """What is compared of one span. Its `name` and its attributes are as sent, so they may be content."""

    def __init__(self, form: Form, span_id: i64, parent_id: i64, start: i64, end: i64, values: bytes) -> None:
        self.form = form
        name, safe_name, agent, status, kind, redacted, failed_by_result, labels = form
        self.name = name
        self.safe_name = safe_name
        self.agent = agent
        self.status = status
        self.kind = kind
        self.redacted = redacted
        self.failed_by_result = failed_by_result
        """Whether a sidecar set its status, because the tool's result meant failure."""
        self.span_id = span_id
        self.parent_id = parent_id
        self.start = start
        """In nanoseconds, like `end`."""
        self.end = end
        self.values = values
        """The attributes' values that are not in the form, in protobuf, each after its length."""
        self.number: i64 = 0
        """Its place in the order of arrival."""
        self.copies: i64 = 1
        self.clean: Span | None = None
        """The span as the policy's redaction leaves it, if its name or attributes are then different."""
        self._labels = labels

    @property
    def duration(self) -> int:
        return int(self.end) - int(self.start)

    @property
    def attributes(self) -> dict[str, object]:
        """The identity and usage attributes."""
        found: dict[str, object] = {}
        at: i64 = 0
        for key, name in zip(self._labels[::2], self._labels[1::2], strict=True):
            if name:
                found[key] = name
            else:
                start, at = read_extent(self.values, at, len(self.values))
                found[key] = read_value(self.values, start, at)
        return found

    def has_attributes_of(self, other: "Span") -> bool:
        return self.values == other.values and self._labels == other._labels

    def is_unchanged(self, old: "Span") -> bool:
        """A shortcut for the usual case, in which nothing at all differs."""
        same_place = self.parent_id == old.parent_id and self.start == old.start and self.end == old.end
        same_form = self.name == old.name and self.status == old.status and self.kind == old.kind
        return same_place and same_form and self.copies == old.copies and self.has_attributes_of(old)


@final
class Spans:
    """The spans of one side."""

    def __init__(self) -> None:
        self.without_ids = 0
        self._added: i64 = 0
        self._forms: list[Form] = []
        self._form_numbers: dict[Form, int] = {}
        self._blocks: list[list[bytes]] = [[] for _ in range(SHARDS)]
        self._tails = [BytesWriter() for _ in range(SHARDS)]

    def add(self, batch: Batch, clean: Batch | None) -> None:
        """`clean` is the same batch after redaction, which keeps every span in its place."""
        spans, trace_ids = _read_spans(batch)
        if clean is not None:
            for span, outcome in zip(spans, _read_spans(clean)[0], strict=True):
                if outcome.name != span.name or not outcome.has_attributes_of(span):
                    span.clean = outcome
        for at, span in enumerate(spans):
            trace_id = trace_ids[at]
            if span.span_id == 0 or trace_id == b"" or trace_id == _NO_TRACE_ID:
                self.without_ids += 1
            else:
                self._add(trace_id, span)

    def shard(self, number: int) -> dict[bytes, dict[int, Span]]:
        """A shard's spans by trace id and span id. Of several with one id, the first stands for all."""
        data = b"".join([*map(zstd.decompress, self._blocks[number]), self._tails[number].getvalue()])
        traces: dict[bytes, dict[int, Span]] = {}
        at: i64 = 0
        while at < len(data):
            spans = traces.setdefault(data[at : at + 16], {})
            span, at = self._unpack(data, at + 16)
            first = spans.setdefault(span.span_id, span)
            if first is not span:
                first.copies += 1
        return traces

    def _add(self, trace_id: bytes, span: Span) -> None:
        self._added += 1
        span.number = self._added
        shard = hash(trace_id) % SHARDS
        tail = self._tails[shard]
        tail.write(trace_id)
        self._pack(tail, span)
        if len(tail) >= _BLOCK:
            self._blocks[shard].append(zstd.compress(tail.getvalue(), 1))
            tail.truncate(0)

    def _pack(self, out: BytesWriter, span: Span) -> None:
        form = self._form_numbers.setdefault(span.form, len(self._forms))
        if form == len(self._forms):
            self._forms.append(span.form)
        write_i64_le(out, span.span_id)
        write_i64_le(out, span.parent_id)
        write_i64_le(out, span.start)
        write_i64_le(out, span.end)
        write_varint(out, form)
        write_varint(out, span.number)
        _write_delimited(out, span.values)
        clean = span.clean
        write_varint(out, 0 if clean is None else 1)
        if clean is not None:
            self._pack(out, clean)

    def _unpack(self, data: bytes, at: i64) -> tuple[Span, i64]:
        """The span that `_pack` wrote at `at`, and the position after it."""
        size: i64 = len(data)
        span_id, parent_id = read_i64_le(data, at), read_i64_le(data, at + 8)
        start, end = read_i64_le(data, at + 16), read_i64_le(data, at + 24)
        form, at = read_varint(data, at + 32, size)
        number, at = read_varint(data, at, size)
        values, at = read_extent(data, at, size)
        span = Span(self._forms[form], span_id, parent_id, start, end, data[values:at])
        span.number = number
        has_clean, at = read_varint(data, at, size)
        if has_clean:
            span.clean, at = self._unpack(data, at)
        return span, at


def is_usage(key: Key) -> bool:
    """Whether an attribute holds token counts."""
    return _USAGE >> key.fact & 1 != 0 or key.name.startswith(_USAGE_NAMESPACE)


def _read_spans(batch: Batch) -> tuple[list[Span], list[bytes]]:
    """The spans, and the trace id of each."""
    identity = Identity(batch)
    spans: list[Span] = []
    trace_ids: list[bytes] = []
    for section in batch.sections:
        rows = range(section.resource.first, section.resource.last)
        inherited = [row for row in rows if batch.key(row).fact == facts.SERVICE]
        for node in section.records:
            spans.append(_read_span(batch, identity, node, inherited))
            trace_ids.append(batch.trace_id(node))
    return spans, trace_ids


def _read_span(batch: Batch, identity: Identity, node: Node, inherited: list[int]) -> Span:
    labels: list[str] = []
    values = BytesWriter()
    for row in range(node.first, node.last):
        key = batch.key(row)
        if (_NAMES | _IDS) >> key.fact & 1 or is_usage(key):
            _note_attribute(batch, row, labels, values)
    for service in inherited:
        _note_attribute(batch, service, labels, values)
    form = _form(batch, identity, node, labels)
    return Span(form, node.span_id, node.parent_id, node.start_time, node.end_time, values.getvalue())


def _form(batch: Batch, identity: Identity, node: Node, labels: list[str]) -> Form:
    identity.read(node)
    marked = node.traits & catalogue.OWN_KEY != 0
    return (
        node.name,
        identity.safe_name(node),
        identity.text(facts.AGENT),
        int(node.status_code),
        int(node.kind),
        marked and batch.find(node, keys.REMOVED) >= 0,
        marked and read_traits(batch, node) & _FAILED_BY_RESULT != 0,
        tuple(labels),
    )


def _note_attribute(batch: Batch, row: i64, labels: list[str], values: BytesWriter) -> None:
    key = batch.key(row)
    name = batch.shared_text(row, TEXTS) if _NAMES >> key.fact & 1 else ""
    labels.append(key.name)
    labels.append(name)
    if name == "":
        start, end = batch.value_extent(row)
        _write_delimited(values, batch.data[start:end])


def _write_delimited(out: BytesWriter, payload: bytes) -> None:
    write_varint(out, len(payload))
    out.write(payload)
