"""Protobuf wire primitives.

Compiled arithmetic wraps and compiled slices clamp, so every length is checked against its enclosing
message here, before anything is done with it.
"""

from typing import Final

from librt.strings import BytesWriter, read_i64_le
from mypy_extensions import i64, u8

from spanwarden.otlp.errors import MalformedError
from spanwarden.otlp.wire.search import HIGH_BITS, ONES

VARINT: Final = 0
FIXED64: Final = 1
LENGTH: Final = 2
FIXED32: Final = 5

_AFTER_SPACES: Final = 0x2121212121212121
_AT_SIGNS: Final = 0x4040404040404040
_SHORT_TEXT: Final = 128


def read_varint(data: bytes, at: i64, end: i64) -> tuple[i64, i64]:
    """The signed 64-bit value that starts at `at`, and the position after it."""
    value: i64 = 0
    shift: i64 = 0
    while at < end and shift < 64:
        byte: i64 = data[at]
        at += 1
        if shift == 63:
            value |= -(byte & 1) << 63
        else:
            value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
        shift += 7
    raise MalformedError(f"a number that ends at byte {at} is cut short or longer than 10 bytes")


def read_extent(data: bytes, at: i64, end: i64) -> tuple[i64, i64]:
    """The start and end of the payload whose length prefix starts at `at`."""
    if at < end:
        size: i64 = data[at]
        if size < 0x80 and size < end - at:
            return at + 1, at + 1 + size
    return _read_long_extent(data, at, end)


def _read_long_extent(data: bytes, at: i64, end: i64) -> tuple[i64, i64]:
    size, start = read_varint(data, at, end)
    if size < 0 or size > end - start:
        raise MalformedError(f"the field at byte {at} is longer than the {end - start} bytes that are left")
    return start, start + size


def read_field(data: bytes, at: i64, end: i64) -> tuple[i64, i64, i64]:
    """The tag of the field that starts at `at`, and the start and end of its payload."""
    tag, start = read_varint(data, at, end)
    wire_type = tag & 7
    if tag < 8 or tag >> 32:
        raise MalformedError(f"byte {at} does not start a protobuf field")
    if wire_type == LENGTH:
        start, stop = read_extent(data, start, end)
    elif wire_type == VARINT:
        stop = read_varint(data, start, end)[1]
    elif wire_type == FIXED64:
        stop = start + 8
    elif wire_type == FIXED32:
        stop = start + 4
    else:
        raise MalformedError(f"byte {at} has wire type {wire_type}, which OTLP does not use")
    if stop > end:
        raise MalformedError(f"the field at byte {at} is cut short")
    return tag, start, stop


def is_utf8(data: bytes, start: i64, end: i64) -> bool:
    if _is_ascii(data, start, end):
        return True
    try:
        data[start:end].decode()
    except UnicodeDecodeError:
        return False
    return True


def is_one_word(data: bytes, start: i64, end: i64) -> bool:
    """Whether the text is short ASCII with no space, control character, `?` or `@`."""
    if end - start > _SHORT_TEXT:
        return False
    if end - start < 8:
        while start < end and 0x20 < data[start] < 0x80 and data[start] != 0x3F and data[start] != 0x40:
            start += 1
        return start == end
    found = _unusual_bytes(read_i64_le(data, end - 8))
    while start + 8 < end:
        found |= _unusual_bytes(read_i64_le(data, start))
        start += 8
    return found & HIGH_BITS == 0


def _unusual_bytes(word: i64) -> i64:
    """Tests eight bytes at once: subtracting sets the high bit of a byte that was smaller."""
    # Adding one turns `?` and `@` into 0x40 and 0x41, which the next two steps turn into zero.
    marks = ((word + ONES) & ~ONES) ^ _AT_SIGNS
    return word | (word - _AFTER_SPACES) | ((marks - ONES) & ~marks)


def _is_ascii(data: bytes, start: i64, end: i64) -> bool:
    bits: i64 = 0
    if end - start >= 8:
        bits = read_i64_le(data, end - 8)
        while start + 8 < end and bits & HIGH_BITS == 0:
            bits |= read_i64_le(data, start)
            start += 8
    else:
        while start < end:
            bits |= data[start]
            start += 1
    return bits & HIGH_BITS == 0


def write_varint(out: BytesWriter, value: i64) -> None:
    if value < 0:
        for _ in range(9):
            out.append(u8(value & 0x7F | 0x80))
            value >>= 7
        value = 1
    while value >= 0x80:
        out.append(u8(value & 0x7F | 0x80))
        value >>= 7
    out.append(u8(value))  # An i64 here would compile to a slow call by name.


def varint_size(value: i64) -> i64:
    """The encoded size of a value that is not negative."""
    size: i64 = 1
    while value >= 0x80:
        size += 1
        value >>= 7
    return size


def length_field(number: i64, payload: bytes) -> bytes:
    out = BytesWriter()
    write_varint(out, number << 3 | LENGTH)
    write_varint(out, len(payload))
    out.write(payload)
    return out.getvalue()


def varint_field(number: i64, value: i64) -> bytes:
    out = BytesWriter()
    write_varint(out, number << 3 | VARINT)
    write_varint(out, value)
    return out.getvalue()
