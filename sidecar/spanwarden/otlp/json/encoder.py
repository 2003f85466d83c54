"""Protobuf bytes to one line of OTLP/JSON, driven by the schema."""

import math
from binascii import b2a_base64
from codecs import getincrementaldecoder
from io import BytesIO
from typing import IO, Final, final

import orjson
from librt.strings import BytesWriter, read_f64_le, read_i64_le, read_u32_le
from mypy_extensions import i64

from spanwarden.otlp import schema
from spanwarden.otlp.errors import LimitError, MalformedError
from spanwarden.otlp.schema import SCHEMAS, Field, Message
from spanwarden.otlp.signals import Signal
from spanwarden.otlp.wire.normalise import normalise
from spanwarden.otlp.wire.primitives import FIXED32, FIXED64, LENGTH, read_extent, read_varint
from spanwarden.otlp.wire.search import HIGH_BITS
from spanwarden.otlp.wire.values import check_nesting

_QUOTE: Final = 0x22
_COMMA: Final = 0x2C
_BACKSLASH: Final = 0x5C
_OPEN_OBJECT: Final = 0x7B
_CLOSE_OBJECT: Final = 0x7D
_CLOSE_LIST: Final = 0x5D
_HEX: Final = b"0123456789abcdef"
_WORD: Final = 2**64

_EACH_BYTE: Final = 0x0101010101010101
# Beyond this length a call into orjson costs less than looking for characters to escape.
_SHORT_TEXT: Final = 128
# A multiple of 3, so that pieces of base64 join up.
_PIECE: Final = 3 << 17
# Fields of one oneof share this bit in the set of fields seen. No field has the number 0.
_ONEOF_BIT: Final = 1


@final
class _Shape:
    """A message's fields by the first byte of their tags."""

    def __init__(self, message: Message) -> None:
        self.members: list[_Member | None] = [None] * 256
        self.nests = message.nests


@final
class _Member:
    def __init__(self, field: Field, shape: _Shape | None) -> None:
        self.field = field
        self.shape = shape
        self.bit: i64 = _ONEOF_BIT if field.oneof in ("value", "data") else 1 << field.number
        self.opening = f'"{field.json_name}":{"[" if field.repeated else ""}'.encode()


def _shape(message: Message, known: dict[str, _Shape]) -> _Shape:
    if message.name not in known:
        shape = known[message.name] = _Shape(message)
        for field in message.fields.values():
            tag = field.number << 3 | (LENGTH if field.repeated else field.wire_type)
            shape.members[tag] = _Member(field, _shape(field.message, known) if field.message else None)
    return known[message.name]


_SHAPES: Final = {signal: _shape(message, {}) for signal, message in SCHEMAS.items()}


def to_json(signal: Signal, data: bytes) -> bytes:
    file = BytesIO()
    write_json(signal, data, file)
    return file.getvalue()


def write_json(signal: Signal, data: bytes, file: IO[bytes]) -> None:
    """Writes to an empty file, a piece at a time, as JSON can be six times as large as the request."""
    try:
        _write_request(signal, data, file)
    except LimitError:
        raise
    except MalformedError:
        file.seek(0)
        file.truncate()
        _write_request(signal, normalise(signal, data), file)


def _write_request(signal: Signal, data: bytes, file: IO[bytes]) -> None:
    out = BytesWriter()
    _write_message(out, file, _SHAPES[signal], data, 0, len(data), 0)
    file.write(out.getvalue())


def _flush_if_full(out: BytesWriter, file: IO[bytes]) -> None:
    if len(out) >= _PIECE:
        file.write(out.getvalue())
        out.truncate(0)


def _irregular() -> MalformedError:
    return MalformedError("the request is not in plain form")


def _write_message(
    out: BytesWriter, file: IO[bytes], shape: _Shape, data: bytes, at: i64, end: i64, depth: i64
) -> None:
    """A JSON key stands once, so each field must too, or its repeats must lie side by side."""
    if shape.nests:
        depth += 1
        check_nesting(depth)
    out.append(_OPEN_OBJECT)
    seen: i64 = 0
    while at < end:
        tag: i64 = data[at]
        member = shape.members[tag]
        if member is None or seen & member.bit:
            raise _irregular()
        if tag >= 0x80:  # Fields 16 to 31 have a second tag byte, and it is always 1.
            at += 1
            if at == end or data[at] != 1:
                raise _irregular()
        if seen:
            out.append(_COMMA)
        seen |= member.bit
        out.write(member.opening)
        at = _write_value(out, file, member, data, at + 1, end, depth)
        if member.field.repeated:
            while at < end and data[at] == tag and member.field.wire_type == LENGTH:
                out.append(_COMMA)
                at = _write_value(out, file, member, data, at + 1, end, depth)
            out.append(_CLOSE_LIST)
    out.append(_CLOSE_OBJECT)
    _flush_if_full(out, file)


def _write_value(
    out: BytesWriter, file: IO[bytes], member: _Member, data: bytes, at: i64, end: i64, depth: i64
) -> i64:
    """Writes the value that starts at `at`, and returns its end."""
    field = member.field
    if field.wire_type != LENGTH and not field.repeated:
        return _write_number(out, field, data, at, end)
    start, end = read_extent(data, at, end)
    shape = member.shape
    if shape is not None:
        _write_message(out, file, shape, data, start, end, depth)
    elif end - start > _PIECE and field.type in (schema.STRING, schema.BYTES) and not field.id_size:
        _write_in_pieces(out, file, field.type == schema.STRING, data, start, end)
    elif field.type == schema.STRING:
        _write_text(out, data, start, end)
    elif field.id_size:
        if start < end and end - start != field.id_size:
            raise _irregular()
        _write_hex(out, data, start, end)
    elif field.type == schema.BYTES:
        _write_quoted(out, b2a_base64(data[start:end], newline=False))
    else:
        while start < end:
            start = _write_number(out, field, data, start, end)
            if start < end:
                out.append(_COMMA)
                _flush_if_full(out, file)
    return end


def _write_in_pieces(
    out: BytesWriter, file: IO[bytes], is_text: bool, data: bytes, at: i64, end: i64
) -> None:
    decoder = getincrementaldecoder("utf-8")("replace")
    out.append(_QUOTE)
    while at < end:
        piece = data[at : at + _PIECE] if at + _PIECE < end else data[at:end]
        at += _PIECE
        if is_text:
            out.write(orjson.dumps(decoder.decode(piece, at >= end))[1:-1])
        else:
            out.write(b2a_base64(piece, newline=False))
        _flush_if_full(out, file)
    out.append(_QUOTE)


def _write_quoted(out: BytesWriter, text: bytes) -> None:
    out.append(_QUOTE)
    out.write(text)
    out.append(_QUOTE)


def _write_text(out: BytesWriter, data: bytes, start: i64, end: i64) -> None:
    if end - start <= _SHORT_TEXT and _needs_no_escape(data, start, end):
        _write_quoted(out, data[start:end])
    else:
        out.write(orjson.dumps(data[start:end].decode("utf-8", "replace")))


def _needs_no_escape(data: bytes, at: i64, end: i64) -> bool:
    if end - at < 8:
        while at < end and 0x20 <= data[at] < 0x80 and data[at] != _QUOTE and data[at] != _BACKSLASH:
            at += 1
        return at == end
    found = _special_bytes(read_i64_le(data, end - 8))
    while at + 8 < end:
        found |= _special_bytes(read_i64_le(data, at))
        at += 8
    return found == 0


def _special_bytes(word: i64) -> i64:
    """Not zero if any of eight bytes is outside ASCII, a control character, a quote or a backslash.

    Subtracting n from an ASCII byte sets its high bit exactly if the byte is below n.
    """
    controls = word - _EACH_BYTE * 0x20
    quotes = (word ^ _EACH_BYTE * _QUOTE) - _EACH_BYTE
    backslashes = (word ^ _EACH_BYTE * _BACKSLASH) - _EACH_BYTE
    return (word | controls | quotes | backslashes) & HIGH_BITS


def _write_hex(out: BytesWriter, data: bytes, at: i64, end: i64) -> None:
    out.append(_QUOTE)
    while at < end:
        byte: i64 = data[at]
        out.append(_HEX[byte >> 4])
        out.append(_HEX[byte & 15])
        at += 1
    out.append(_QUOTE)


def _write_number(out: BytesWriter, field: Field, data: bytes, at: i64, end: i64) -> i64:
    """Writes the number that starts at `at`, and returns its end."""
    number: i64
    if field.wire_type == FIXED64:
        if end - at < 8:
            raise _irregular()
        if field.type == schema.DOUBLE:
            out.write(_double(read_f64_le(data, at)))
            return at + 8
        number = read_i64_le(data, at)
        at += 8
    elif field.wire_type == FIXED32:
        if end - at < 4:
            raise _irregular()
        number = i64(read_u32_le(data, at))
        at += 4
    else:
        number, at = read_varint(data, at, end)
    _write_integer(out, field.type, number)
    return at


def _double(number: float) -> bytes:
    if math.isnan(number):
        return b'"NaN"'
    if math.isinf(number):
        return b'"Infinity"' if number > 0 else b'"-Infinity"'
    return orjson.dumps(number)


def _write_integer(out: BytesWriter, kind: i64, number: i64) -> None:
    if kind == schema.BOOL:
        out.write(b"true" if number else b"false")
    elif kind in (schema.INT64, schema.SFIXED64):
        _write_quoted(out, orjson.dumps(number))
    elif kind in (schema.UINT64, schema.UFIXED64):
        _write_quoted(out, orjson.dumps(int(number) + _WORD if number < 0 else int(number)))
    else:
        number &= 0xFFFFFFFF
        if kind == schema.SINT32:
            number = number >> 1 ^ -(number & 1)
        elif kind in (schema.INT32, schema.ENUM) and number >> 31:
            number -= 1 << 32
        out.write(orjson.dumps(number))
