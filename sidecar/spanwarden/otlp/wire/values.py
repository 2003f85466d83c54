"""Attribute values (AnyValue) in plain form: reading them, and writing new ones."""

from typing import Final

from librt.strings import BytesWriter, read_f64_le, write_f64_le
from mypy_extensions import i64

from spanwarden.otlp.errors import LimitError, MalformedError
from spanwarden.otlp.wire.primitives import (
    LENGTH,
    length_field,
    read_extent,
    read_varint,
    varint_field,
    varint_size,
    write_varint,
)

# A value's kind is its first byte, the tag of its only field.
EMPTY: Final = 0
STRING: Final = 0x0A
BOOL: Final = 0x10
INT: Final = 0x18
DOUBLE: Final = 0x21
ARRAY: Final = 0x2A
MAP: Final = 0x32
BYTES: Final = 0x3A

ITEM_TAG: Final = 0x0A
_KEY_TAG: Final = 0x0A
_VALUE_TAG: Final = 0x12

# Protobuf parsers stop at 100 nested messages. A map takes three of them, and an exemplar lies eight deep.
MAX_NESTING: Final = 30


def check_nesting(depth: i64) -> None:
    if depth > MAX_NESTING:
        raise LimitError("nesting", f"an attribute value nests more than {MAX_NESTING} lists or maps")


def kind_of(data: bytes, start: i64, end: i64) -> i64:
    return data[start] if start < end else EMPTY


def read_pair(data: bytes, at: i64, end: i64) -> tuple[i64, i64, i64, i64]:
    """The extents of a KeyValue's key and value, in whichever order they come. Absent ones are empty."""
    key_start: i64 = 0
    key_end: i64 = 0
    value_start: i64 = 0
    value_end: i64 = 0
    while at < end:
        tag: i64 = data[at]
        if tag == _KEY_TAG and key_end == 0:
            key_start, key_end = read_extent(data, at + 1, end)
            at = key_end
        elif tag == _VALUE_TAG and value_end == 0:
            value_start, value_end = read_extent(data, at + 1, end)
            at = value_end
        else:
            raise MalformedError(f"the attribute at byte {at} is not in plain form")
    return key_start, key_end, value_start, value_end


def read_items(data: bytes, start: i64, end: i64) -> list[tuple[i64, i64]]:
    """The extents of the values of an array, or of the pairs of a map."""
    items: list[tuple[i64, i64]] = []
    at, end = read_extent(data, start + 1, end)
    while at < end:
        start, at = read_extent(data, at + 1, end)
        items.append((start, at))
    return items


def read_string(data: bytes, start: i64, end: i64) -> bytes:
    """The bytes of the value if it is a string, else none."""
    if kind_of(data, start, end) != STRING:
        return b""
    start, end = read_extent(data, start + 1, end)
    return data[start:end]


def read_text(data: bytes, start: i64, end: i64) -> str:
    """The value if it is a string, else an empty one."""
    return read_string(data, start, end).decode("utf-8", "replace")


def encode_string(raw: bytes) -> bytes:
    return length_field(STRING >> 3, raw)


def read_value(data: bytes, start: i64, end: i64) -> object:
    """The value as None, str, bool, int, float, bytes, list or dict."""
    kind = kind_of(data, start, end)
    if kind == STRING:
        return read_text(data, start, end)
    if kind in (BOOL, INT):
        number = read_varint(data, start + 1, end)[0]
        return number != 0 if kind == BOOL else number
    if kind == DOUBLE:
        return read_f64_le(data, start + 1)
    if kind == BYTES:
        start, end = read_extent(data, start + 1, end)
        return data[start:end]
    if kind == ARRAY:
        return [read_value(data, item, stop) for item, stop in read_items(data, start, end)]
    if kind == MAP:
        return dict([_read_entry(data, item, stop) for item, stop in read_items(data, start, end)])
    return None


def _read_entry(data: bytes, start: i64, end: i64) -> tuple[str, object]:
    key_start, key_end, value_start, value_end = read_pair(data, start, end)
    return data[key_start:key_end].decode("utf-8", "replace"), read_value(data, value_start, value_end)


def encode_value(value: object) -> bytes:
    """The inverse of `read_value`."""
    if isinstance(value, str):
        return encode_string(value.encode("utf-8", "replace"))
    if isinstance(value, bool):
        return varint_field(BOOL >> 3, 1 if value else 0)
    if isinstance(value, int):
        return varint_field(INT >> 3, value)
    if isinstance(value, float):
        out = BytesWriter()
        out.append(DOUBLE)
        write_f64_le(out, value)
        return out.getvalue()
    if isinstance(value, bytes):
        return length_field(BYTES >> 3, value)
    if isinstance(value, list):
        return encode_items(ARRAY, [encode_value(item) for item in value])
    if isinstance(value, dict):
        return encode_items(MAP, [encode_pair(key.encode(), encode_value(value[key])) for key in value])
    return b""


def encode_items(kind: i64, items: list[bytes]) -> bytes:
    """An array of encoded values, or a map of encoded pairs."""
    return length_field(kind >> 3, b"".join([length_field(ITEM_TAG >> 3, item) for item in items]))


def encode_pair(key: bytes, value: bytes) -> bytes:
    out = BytesWriter()
    _write_pair(out, key, value)
    return out.getvalue()


def encode_attribute(field: i64, key: bytes, value: bytes) -> bytes:
    """A key and an encoded value, as field number `field` of their message."""
    out = BytesWriter()
    write_varint(out, field << 3 | LENGTH)
    write_varint(out, 2 + varint_size(len(key)) + len(key) + varint_size(len(value)) + len(value))
    _write_pair(out, key, value)
    return out.getvalue()


def _write_pair(out: BytesWriter, key: bytes, value: bytes) -> None:
    out.append(_KEY_TAG)
    write_varint(out, len(key))
    out.write(key)
    out.append(_VALUE_TAG)
    write_varint(out, len(value))
    out.write(value)
