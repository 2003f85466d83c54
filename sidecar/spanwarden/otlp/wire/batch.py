"""An indexed request: where each message and attribute lies in its bytes."""

from typing import Final, final

from librt.strings import read_i64_le
from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from spanwarden.otlp.signals import METRICS, Signal
from spanwarden.otlp.wire.keys import Key, TextTable
from spanwarden.otlp.wire.layout import Layout
from spanwarden.otlp.wire.primitives import read_extent, read_field, read_varint
from spanwarden.otlp.wire.values import INT, STRING, kind_of, read_text, read_value

STATUS_ERROR: Final = 2
STATUS_MESSAGE_TAG: Final = 0x12
STATUS_CODE_TAG: Final = 0x18
_SEVERITY_NUMBER_TAG: Final = 0x10
_SEVERITY_TEXT_TAG: Final = 0x1A

LOW_HALF: Final = 0x7FFFFFFF
TEXT_BIT: Final = 0x80000000
"""Set in the extent of a value that is more than one word."""
TEXTS: Final = TextTable(bits=13)
# An id repeats only within its trace. Apart and few, ids push out no name and stay in the CPU's cache.
IDS: Final = TextTable(bits=7)


@final
@mypyc_attr(acyclic=True)
class Node:
    """One message: a resource, scope, span, event, link, log record, metric, point, exemplar or envelope.

    A field that the message lacks, or cannot have, is zero or empty.
    """

    def __init__(self, layout: Layout, start: i64, payload: i64, end: i64) -> None:
        self.layout = layout
        self.start = start
        """The position of the tag that introduces the message. Its fields run from `payload` to `end`."""
        self.payload = payload
        self.end = end
        self.first: i64 = 0
        """The message's own attributes are the rows from `first` up to, but not including, `last`."""
        self.last: i64 = 0
        self.traits: i64 = 0
        """The union of the traits of every key in the message, at any depth."""
        self.header: Node | None = None
        """The resource or scope of an envelope."""
        self.parts: list[Node] = NO_PARTS
        self.name = ""
        """As the sender wrote it, so it may be content."""
        self.name_at: i64 = 0
        self.trace_id_at: i64 = 0
        self.span_id: i64 = 0
        """The id's bytes as a signed big-endian number; likewise `parent_id`."""
        self.parent_id: i64 = 0
        self.start_time: i64 = 0
        self.end_time: i64 = 0
        """Also the one time of an event, log record or point."""
        self.kind: i64 = 0
        self.flags: i64 = 0
        self.status_at: i64 = 0
        self.status_code: i64 = 0
        self.status_message = ""
        self.body: i64 = -1
        """The row of a log record's body, or -1."""
        self.dropped_attributes = False


NO_PARTS: Final[list[Node]] = []


@final
class Section:
    """The spans, log records or metrics that share a resource and a scope."""

    def __init__(self, resource: Node, scope: Node, records: list[Node]) -> None:
        self.resource = resource
        self.scope = scope
        self.records = records


@final
class Batch:
    """Each attribute is a row, with a key and two words in `extents`: its own extent and its value's.

    An extent packs its start above its end.
    """

    def __init__(self, signal: Signal, data: bytes, root: Node, keys: vec[Key], extents: bytes) -> None:
        self.signal = signal
        self.data = data
        self.root = root
        self._keys = keys
        self._extents = extents
        self._absent = Node(root.layout, 0, 0, 0)
        self.sections = [
            Section(self.header(by_resource), self.header(by_scope), by_scope.parts)
            for by_resource in root.parts
            for by_scope in by_resource.parts
        ]
        self.count: int = sum([_count(signal, section.records) for section in self.sections])
        """The number of spans, log records or data points."""

    def header(self, envelope: Node) -> Node:
        """The envelope's resource or scope; an empty node if it has none."""
        header = envelope.header
        return self._absent if header is None else header

    def key(self, row: i64) -> Key:
        return self._keys[row]

    def field_extent(self, row: i64) -> tuple[i64, i64]:
        packed = read_i64_le(self._extents, row << 4)
        return packed >> 32, packed & LOW_HALF

    def value_extent(self, row: i64) -> tuple[i64, i64]:
        packed = read_i64_le(self._extents, row << 4 | 8)
        return packed >> 32, packed & LOW_HALF

    def is_one_word(self, row: i64) -> bool:
        """Whether the value is a number, a boolean, or made of short words with no space, `?` or `@`."""
        return read_i64_le(self._extents, row << 4 | 8) & TEXT_BIT == 0

    def kind(self, row: i64) -> i64:
        """One of the kinds in `values`."""
        start, end = self.value_extent(row)
        return kind_of(self.data, start, end)

    def value(self, row: i64) -> object:
        start, end = self.value_extent(row)
        return read_value(self.data, start, end)

    def text(self, row: i64) -> str:
        """The value if it is a string, else an empty one."""
        start, end = self.value_extent(row)
        return read_text(self.data, start, end)

    def shared_text(self, row: i64, table: TextTable) -> str:
        """Like `text`, but quicker and smaller for a value that repeats. Not for content."""
        start, end = self.value_extent(row)
        if kind_of(self.data, start, end) != STRING:
            return ""
        start, end = read_extent(self.data, start + 1, end)
        return table.get(self.data, start, end)

    def integer(self, row: i64) -> i64:
        """The value if it is an integer, else 0."""
        start, end = self.value_extent(row)
        if kind_of(self.data, start, end) != INT:
            return 0
        return read_varint(self.data, start + 1, end)[0]

    def find(self, node: Node, name: str) -> i64:
        """The row of the node's last attribute with this key, or -1."""
        row = node.last - 1
        while row >= node.first:
            if self._keys[row].name == name:
                return row
            row -= 1
        return -1

    def trace_id(self, node: Node) -> bytes:
        return self.data[node.trace_id_at : node.trace_id_at + 16] if node.trace_id_at else b""

    def severity(self, log: Node) -> tuple[i64, str]:
        """A log record's severity, as a number and as the sender's word."""
        number: i64 = 0
        word = ""
        at = log.payload
        while at < log.end:
            tag, start, at = read_field(self.data, at, log.end)
            if tag == _SEVERITY_NUMBER_TAG:
                number = read_varint(self.data, start, at)[0]
            elif tag == _SEVERITY_TEXT_TAG:
                word = TEXTS.get(self.data, start, at)
        return number, word


def _count(signal: Signal, records: list[Node]) -> int:
    if signal is METRICS:
        return sum([len(data.parts) for metric in records for data in metric.parts])
    return len(records)
