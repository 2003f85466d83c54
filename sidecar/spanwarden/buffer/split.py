"""Cuts a clean request into one request for each trace. It reads no more of a record than its trace id."""

from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64, mypyc_attr

from spanwarden.audit.extract.name_cache import bounded
from spanwarden.buffer.rows import Row
from spanwarden.conventions.identity import Identity
from spanwarden.otlp.errors import LimitError
from spanwarden.otlp.signals import TRACES, Signal
from spanwarden.otlp.wire.batch import Batch, Node
from spanwarden.otlp.wire.index import index
from spanwarden.otlp.wire.keys import KeyTable
from spanwarden.otlp.wire.primitives import length_field, read_field, write_varint
from spanwarden.otlp.wire.search import equal

# Each piece repeats its resource and scope, so a huge resource with many tiny traces would fill the memory.
MAX_REPEATED_BYTES: Final = 128 << 20

_RESOURCE_TAG: Final = 0x0A
_CHILD_TAG: Final = 0x12  # a resource's scope, or a scope's record
_SPAN_TRACE_TAG: Final = 0x0A
_LOG_TRACE_TAG: Final = 0x4A


@final
@mypyc_attr(acyclic=True)
class _Piece:
    """The fields of one trace within a message. They are joined only once, at the end."""

    def __init__(self, field: bytes, records: i64) -> None:
        self.parts = [field]
        self.size: i64 = len(field)
        self.records = records
        self.service = ""

    def wrap(self, tag: i64, own_fields: bytes) -> None:
        """Turns the fields into one field that holds them, behind the enclosing message's own."""
        size = self.size + len(own_fields)
        out = BytesWriter()
        write_varint(out, tag)
        write_varint(out, size)
        out.write(own_fields)
        head = out.getvalue()
        self.parts.insert(0, head)
        self.size += len(head)


_Pieces = dict[bytes, _Piece]


def by_trace(signal: Signal, data: bytes, keys: KeyTable) -> list[Row]:
    """Splits a well-formed request of spans or log records. The rows have no ids yet. Raises LimitError."""
    rows: list[Row] = []
    for trace_id, piece in _Cutter(signal, data, keys).request().items():
        row = Row(0, trace_id, piece.records if signal is TRACES else 0, b"", b"".join(piece.parts))
        row.service = piece.service
        rows.append(row)
    return rows


@final
class _Cutter:
    def __init__(self, signal: Signal, data: bytes, keys: KeyTable) -> None:
        self._data = data
        self._keys = keys
        self._trace_tag: i64 = _SPAN_TRACE_TAG if signal is TRACES else _LOG_TRACE_TAG
        self._repeated: i64 = 0
        self._services: dict[bytes, str] = {}

    def request(self) -> _Pieces:
        pieces: _Pieces = {}
        at: i64 = 0
        while at < len(self._data):
            _, start, at = read_field(self._data, at, len(self._data))
            pieces = _merge(pieces, self._resource(start, at))
        return pieces

    def _resource(self, at: i64, end: i64) -> _Pieces:
        pieces: _Pieces = {}
        own_fields = b""
        while at < end:
            field = at
            tag, start, at = read_field(self._data, at, end)
            if tag == _CHILD_TAG:
                pieces = _merge(pieces, self._scope(start, at))
            else:
                own_fields += self._data[field:at]
        self._wrap(pieces, _RESOURCE_TAG, own_fields)
        service = self._service(own_fields)
        for piece in pieces.values():
            piece.service = service
        return pieces

    def _scope(self, at: i64, end: i64) -> _Pieces:
        pieces: _Pieces = {}
        own_fields = b""
        while at < end:
            field = at
            tag, start, at = read_field(self._data, at, end)
            if tag != _CHILD_TAG:
                own_fields += self._data[field:at]
                continue
            # Neighbours are usually of one trace, and are then copied together.
            start, stop = self._trace_id(start, at)
            trace_id = self._data[start:stop]
            records: i64 = 1
            while at < end:
                tag, start, stop = read_field(self._data, at, end)
                if tag != _CHILD_TAG or not self._is_in_trace(start, stop, trace_id):
                    break
                at = stop
                records += 1
            _add(pieces, trace_id, _Piece(self._data[field:at], records))
        self._wrap(pieces, _CHILD_TAG, own_fields)
        return pieces

    def _trace_id(self, at: i64, end: i64) -> tuple[i64, i64]:
        """Where a record's trace id starts and ends. It may be empty."""
        while at < end:
            tag, start, at = read_field(self._data, at, end)
            if tag == self._trace_tag:
                return start, at
        return end, end

    def _is_in_trace(self, at: i64, end: i64, trace_id: bytes) -> bool:
        start, stop = self._trace_id(at, end)
        return equal(trace_id, self._data, start, stop)

    def _wrap(self, pieces: _Pieces, tag: i64, own_fields: bytes) -> None:
        self._repeated += len(pieces) * len(own_fields)
        if self._repeated > MAX_REPEATED_BYTES:
            raise LimitError(
                "size",
                "the request's resources and scopes are too large to hold with each of its traces; "
                "send smaller batches",
            )
        for piece in pieces.values():
            piece.wrap(tag, own_fields)

    def _service(self, own_fields: bytes) -> str:
        service = self._services.get(own_fields)
        if service is None:
            batch = index(TRACES, length_field(_RESOURCE_TAG >> 3, own_fields), self._keys)
            service = self._services[own_fields] = _service(batch, batch.header(batch.root.parts[0]))
        return service


def _merge(pieces: _Pieces, later: _Pieces) -> _Pieces:
    if not pieces:
        return later
    for trace_id, piece in later.items():
        _add(pieces, trace_id, piece)
    return pieces


def _add(pieces: _Pieces, trace_id: bytes, piece: _Piece) -> None:
    earlier = pieces.get(trace_id)
    if earlier is None:
        pieces[trace_id] = piece
    else:
        earlier.parts.extend(piece.parts)
        earlier.size += piece.size
        earlier.records += piece.records


def services_of(batches: list[Batch]) -> set[str]:
    """The services whose records are in the batches."""
    return {_service(batch, section.resource) for batch in batches for section in batch.sections}


def _service(batch: Batch, resource: Node) -> str:
    identity = Identity(batch)
    identity.read(resource)
    return bounded(identity.service())
