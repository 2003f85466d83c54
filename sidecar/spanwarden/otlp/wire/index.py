"""Walks a request once and notes where everything is.

The walk accepts only the plain form that every known exporter writes: known fields, each singular one at
most once, a message's attributes side by side, and valid text. In that form every parser reads the same
thing. Other requests go through `normalise` first, which also words the error for those that are not OTLP.
"""

from typing import Final, final

from librt.strings import BytesWriter, read_i64_be, read_i64_le, read_u32_le, write_i64_le
from librt.vecs import append, vec
from mypy_extensions import i64

from spanwarden.otlp.errors import LimitError, MalformedError
from spanwarden.otlp.signals import TRACES, Signal
from spanwarden.otlp.wire import layout as roles
from spanwarden.otlp.wire import values
from spanwarden.otlp.wire.batch import (
    NO_PARTS,
    STATUS_CODE_TAG,
    STATUS_MESSAGE_TAG,
    TEXT_BIT,
    TEXTS,
    Batch,
    Node,
)
from spanwarden.otlp.wire.keys import HAS_MAP, HAS_TEXT, UNREAD, Key, KeyTable
from spanwarden.otlp.wire.layout import LAYOUTS, Layout
from spanwarden.otlp.wire.normalise import normalise
from spanwarden.otlp.wire.primitives import is_one_word, is_utf8, read_extent, read_field, read_varint
from spanwarden.otlp.wire.values import check_nesting, read_pair

# An empty message or attribute takes two bytes on the wire and far more in the index. These limits keep
# the index of any request near 150 MiB; the Collector's largest default batch has 8,192 records.
MAX_MESSAGES: Final = 500_000
MAX_ATTRIBUTES: Final = 2_000_000
# A key that the table does not know costs a microsecond or two, and 400 bytes.
MAX_NEW_KEYS: Final = 500_000

# A guess at the number of attributes, which saves growing the arrays.
_USUAL_ROW_SIZE: Final = 32
_USUAL_ROWS: Final = 8192

BODY_KEY: Final = "log.body"


def index(signal: Signal, data: bytes, keys: KeyTable) -> Batch:
    """The batch's `data` is the request in plain form; use it in place of the original bytes."""
    batch: Batch | None
    try:
        batch = _Walk(data, keys).request(signal)
    except LimitError:
        raise
    except (MalformedError, UnicodeDecodeError):
        batch = None
    if batch is None:
        batch = _Walk(normalise(signal, data), keys).request(signal)
        if len(batch.data) < len(data) and not any(section.records for section in batch.sections):
            raise MalformedError(f"not an OTLP {signal.name} request: it has unknown fields, and no records")
    if signal is TRACES and batch.sections and batch.sections[0].records:
        # A gauge, or a log's body, parses as the name of a span with no id.
        first = batch.sections[0].records[0]
        if first.span_id == 0 and first.name.startswith("\n"):
            raise MalformedError("not an OTLP traces request: its records are not spans")
    return batch


def _require(plain: bool) -> None:
    if not plain:
        raise MalformedError("the request is not in plain form")


@final
class _Walk:
    def __init__(self, data: bytes, table: KeyTable) -> None:
        self.data = data
        self.table = table
        self.body_key = table.named(BODY_KEY)
        rows: i64 = min(len(data) // _USUAL_ROW_SIZE, _USUAL_ROWS)
        self.keys = vec[Key](capacity=rows)
        self.extents = BytesWriter()
        self.messages: i64 = 0
        self.most_described = table.described + MAX_NEW_KEYS

    def request(self, signal: Signal) -> Batch:
        root = self.message(LAYOUTS[signal], 0, 0, len(self.data))
        return Batch(signal, self.data, root, self.keys, self.extents.getvalue())

    def message(self, layout: Layout, start: i64, at: i64, end: i64) -> Node:
        self.messages += 1
        if self.messages > MAX_MESSAGES:
            raise LimitError("records", f"the request has more than {MAX_MESSAGES:,} records and events")
        node = Node(layout, start, at, end)
        data = self.data
        table = layout.roles
        seen: i64 = 0
        while at < end:
            field = at
            tag: i64 = data[at]
            role: i64 = table[tag]
            if role == roles.ATTRIBUTE:
                at = self.attributes(node, tag, at)
                continue
            bit = (1 << (tag >> 3)) & layout.singular
            _require(role != roles.UNKNOWN and seen & bit == 0)
            seen |= bit
            at += 1
            if tag >= 0x80:  # Fields 16 to 31 have a second tag byte, and it is always 1.
                _require(at < end and data[at] == 1)
                at += 1
            if role >= roles.START_TIME:
                at = self.scalar(node, role, at)
            else:
                payload, at = read_extent(data, at, end)
                self.delimited(node, role, field, payload, at)
        return node

    def attributes(self, node: Node, tag: i64, at: i64) -> i64:
        """Indexes the run of attributes that starts at `at`, and returns its end."""
        _require(node.last == 0)
        data = self.data
        traits: i64 = 0
        node.first = len(self.keys)
        while at < node.end and data[at] == tag:
            start, end = read_extent(data, at + 1, node.end)
            key_start, key_end, value_start, value_end = read_pair(data, start, end)
            key = self.key(key_start, key_end)
            inside = self.value(value_start, value_end, key.traits & UNREAD != 0, 0)
            traits |= key.traits | inside
            self.add_row(key, at, end, value_start, value_end | TEXT_BIT if inside & HAS_TEXT else value_end)
            at = end
        node.last = len(self.keys)
        node.traits |= traits
        return at

    def key(self, start: i64, end: i64) -> Key:
        if self.table.described > self.most_described:
            raise LimitError("keys", f"the request has more than {MAX_NEW_KEYS:,} different attribute keys")
        return self.table.get(self.data, start, end)

    def add_row(self, key: Key, start: i64, end: i64, value_start: i64, value_end: i64) -> None:
        if len(self.keys) >= MAX_ATTRIBUTES:
            raise LimitError("attributes", f"the request has more than {MAX_ATTRIBUTES:,} attributes")
        self.keys = append(self.keys, key)
        write_i64_le(self.extents, start << 32 | end)
        write_i64_le(self.extents, value_start << 32 | value_end)

    def scalar(self, node: Node, role: i64, at: i64) -> i64:
        if role <= roles.WORD:
            _require(at + 8 <= node.end)
            if role == roles.START_TIME:
                node.start_time = read_i64_le(self.data, at)
            elif role == roles.END_TIME:
                node.end_time = read_i64_le(self.data, at)
            return at + 8
        if role == roles.FLAGS:
            _require(at + 4 <= node.end)
            node.flags = i64(read_u32_le(self.data, at))
            return at + 4
        number, at = read_varint(self.data, at, node.end)
        if role == roles.KIND:
            node.kind = number
        elif role == roles.DROPPED_ATTRIBUTES:
            node.dropped_attributes = number != 0
        return at

    def delimited(self, node: Node, role: i64, field: i64, start: i64, end: i64) -> None:
        if role <= roles.HEADER:
            self.part(node, role, field, start, end)
        elif role == roles.NAME:
            node.name = TEXTS.get(self.data, start, end)
            node.name_at = field
        elif role == roles.TEXT:
            _require(is_utf8(self.data, start, end))
        elif role <= roles.PARENT_ID:
            if start < end:
                self.identifier(node, role, start, end)
        elif role == roles.STATUS:
            node.status_at = field
            self.status(node, start, end)
        elif role == roles.BODY:
            node.body = len(self.keys)
            node.traits |= self.value(start, end, False, 0)
            self.add_row(self.body_key, field, end, start, end)
        elif role == roles.PACKED_WORDS:
            _require((end - start) & 7 == 0)
        else:
            while start < end:
                start = read_varint(self.data, start, end)[1]

    def part(self, node: Node, role: i64, field: i64, start: i64, end: i64) -> None:
        part = self.message(node.layout.parts[self.data[field] >> 3], field, start, end)
        node.traits |= part.traits
        if role == roles.HEADER:
            node.header = part
        elif node.parts is NO_PARTS:
            node.parts = [part]
        else:
            node.parts.append(part)

    def identifier(self, node: Node, role: i64, start: i64, end: i64) -> None:
        _require(end - start == (16 if role == roles.TRACE_ID else 8))
        if role == roles.TRACE_ID:
            node.trace_id_at = start
        elif role == roles.SPAN_ID:
            node.span_id = read_i64_be(self.data, start)
        else:
            node.parent_id = read_i64_be(self.data, start)

    def status(self, span: Node, at: i64, end: i64) -> None:
        seen: i64 = 0
        while at < end:
            tag, start, at = read_field(self.data, at, end)
            _require(tag in (STATUS_CODE_TAG, STATUS_MESSAGE_TAG) and seen & (1 << tag) == 0)
            seen |= 1 << tag
            if tag == STATUS_CODE_TAG:
                span.status_code = read_varint(self.data, start, at)[0]
            else:
                span.status_message = self.data[start:at].decode()

    def value(self, at: i64, end: i64, unread: bool, depth: i64) -> i64:
        """Checks an AnyValue and returns its traits, with those of the keys inside it."""
        if at == end:
            return 0
        data = self.data
        kind: i64 = data[at]
        traits: i64 = 0
        if kind == values.STRING:
            start, at = read_extent(data, at + 1, end)
            if not (unread or is_one_word(data, start, at)):
                _require(is_utf8(data, start, at))
                traits = HAS_TEXT
        elif kind in (values.INT, values.BOOL):
            at = read_varint(data, at + 1, end)[1]
        elif kind == values.DOUBLE:
            at += 9
        else:
            _require(kind in (values.ARRAY, values.MAP, values.BYTES))
            start, at = read_extent(data, at + 1, end)
            traits = i64(HAS_TEXT) if kind == values.BYTES else self.items(kind, start, at, unread, depth + 1)
        _require(at == end)
        return traits

    def items(self, kind: i64, at: i64, end: i64, unread: bool, depth: i64) -> i64:
        check_nesting(depth)
        data = self.data
        traits: i64 = HAS_MAP | HAS_TEXT if kind == values.MAP and not unread else 0
        while at < end:
            _require(data[at] == values.ITEM_TAG)
            start, at = read_extent(data, at + 1, end)
            stop = at
            key_traits: i64 = UNREAD if unread else 0
            if kind == values.MAP:
                key_start, key_end, start, stop = read_pair(data, start, at)
                if not unread:
                    key_traits = self.key(key_start, key_end).traits
            traits |= key_traits | self.value(start, stop, key_traits & UNREAD != 0, depth)
        return traits
