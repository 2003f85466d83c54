"""Finds the requests in a stream of bytes, whichever way they are laid out in it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from io import BufferedIOBase
from itertools import chain

from spanwarden.otlp.errors import LimitError, MalformedError
from spanwarden.otlp.files import exports, formats
from spanwarden.otlp.inflate import inflate
from spanwarden.otlp.json.decoder import REQUEST_KEYS, from_json
from spanwarden.otlp.json.parser import CutError
from spanwarden.otlp.signals import Signal
from spanwarden.otlp.wire.primitives import length_field, read_field, read_varint

# A line, document, frame or resource is held in memory whole. The Collector rotates its files at 100 MB.
MAX_RECORD = 512 << 20
# Requests of this size keep the index small and stay far below its limits.
PIECE = 2 << 20
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

JSON_KEY = re.compile(rf'"(?:{"|".join(REQUEST_KEYS)})"\s*:'.encode())
_FIRST_KEY = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(\w+)"')
_LINE_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\[*\s*\{\s*"')
_RESOURCE_TAG = b"\n"
# In every signal, an envelope's field 1 is its resource or scope, and field 2 holds its members.
_HEADER_TAG = 0x0A
_MEMBER_TAG = 0x12


@dataclass(frozen=True)
class Request:
    signal: Signal
    data: bytes
    place: str = ""
    """Where in the file it stands, such as "line 3"."""


@dataclass(frozen=True)
class Unreadable:
    error: MalformedError
    place: str = ""


Found = Iterator[Request | Unreadable]


def json_requests(stream: BufferedIOBase, _: Signal) -> Found:
    """One request on each line, or else documents that are spread over lines."""
    opening: list[bytes] = []
    rest = lines(stream)
    tried = 0
    # The second line gets a say, as the first may be damaged.
    while tried < 2 and (line := next(rest, b"")):
        opening.append(line)
        tried += not line.isspace()
        if is_record_line(line) and opening[0].strip() != b"[" and not opening[0].rstrip().endswith(b","):
            for number, line in enumerate(chain(_drained(opening), rest), 1):
                yield from json_record(line, f"line {number}")
            return
    yield from json_record(_within_limit(b"".join([*_drained(opening), stream.read(MAX_RECORD + 1)])), "")


def lines(stream: BufferedIOBase) -> Iterator[bytes]:
    for line in iter(partial(stream.readline, MAX_RECORD + 1), b""):
        if len(line) > MAX_RECORD:
            raise _too_large()
        yield line


def is_record_line(line: bytes) -> bool:
    """Whether a line seems to be whole JSON in a format that can be read."""
    closed = line.rstrip().endswith((b"}", b"]"))
    return bool(closed and _LINE_START.match(line) and formats.SIGNATURE.search(line))


def _drained(items: list[bytes]) -> Iterator[bytes]:
    while items:
        yield items.pop(0)


def json_record(text: bytes, place: str) -> Found:
    if request := _lone_request(text, place):
        yield request
        return
    try:
        for value in exports.values(text):
            for found in formats.requests(value):
                yield (
                    Unreadable(found, place) if isinstance(found, MalformedError) else Request(*found, place)
                )
    except MalformedError as error:
        yield Unreadable(error, place)


def _lone_request(text: bytes, place: str) -> Request | None:
    """Text that is exactly one good OTLP request need not be parsed to learn its format."""
    first = _FIRST_KEY.match(text)
    if first and (signal := REQUEST_KEYS.get(first[1].decode())):
        with suppress(MalformedError):
            return Request(signal, from_json(signal, text, limited=False), place)
    return None


def framed_requests(stream: BufferedIOBase, signal: Signal) -> Found:
    """The Collector's file exporter: a four-byte length before each request, which may be compressed."""
    number = 0
    while first := stream.read(1):
        number += 1
        place = f"record {number}"
        record = _read_exactly(stream, int.from_bytes(first + _read_exactly(stream, 3)))
        try:
            if record.startswith(ZSTD_MAGIC):
                record = inflate("zstd", record, MAX_RECORD)
        except MalformedError as error:
            yield Unreadable(error, place)
            continue
        if record.startswith(b"{"):
            yield from json_record(record, place)
        elif record:
            yield Request(signal, record, place)


def binary_requests(stream: BufferedIOBase, signal: Signal) -> Found:
    """One request, or several end to end, which is the same. It is read a resource at a time."""
    held = bytearray()
    try:
        while tag := stream.read(1):
            if tag == _RESOURCE_TAG:
                size = _read_size(stream)
                resource = stream.read(size)
                if len(resource) < size:
                    held += _whole_part(1, resource, holds_envelopes=True)
                    raise CutError("the record ends too early")
                held += length_field(1, resource)
            else:  # An unknown field or damage. Whoever parses the request can tell which.
                yield Request(signal, bytes(held))
                held = bytearray(_within_limit(tag + stream.read(MAX_RECORD)))
            if len(held) >= PIECE:
                yield Request(signal, bytes(held))
                held.clear()
    except MalformedError:
        if held:
            yield Request(signal, bytes(held))
        raise
    if held:
        yield Request(signal, bytes(held))


def _whole_part(number: int, cut: bytes, holds_envelopes: bool) -> bytes:
    """A cut envelope as a field, with its whole members.

    Redaction depends on the resource and the scope, so it is empty unless they came before the cut.
    """
    at, tags, rest = 0, set(), b""
    with suppress(MalformedError):
        while at < len(cut):
            tag, _, at = read_field(cut, at, len(cut))
            tags.add(tag)
    if holds_envelopes and at < len(cut) and cut[at] == _MEMBER_TAG:
        with suppress(MalformedError):
            _, start = read_varint(cut, at + 1, len(cut))
            rest = _whole_part(2, cut[start:], holds_envelopes=False)
    usable = _HEADER_TAG in tags and (_MEMBER_TAG in tags or rest)
    return length_field(number, cut[:at] + rest) if usable else b""


def _read_size(stream: BufferedIOBase) -> int:
    prefix = _read_exactly(stream, 1)
    while prefix[-1] >= 0x80 and len(prefix) < 10:
        prefix += _read_exactly(stream, 1)
    size, _ = read_varint(prefix, 0, len(prefix))
    check_size(size)
    return size


def _read_exactly(stream: BufferedIOBase, size: int) -> bytes:
    check_size(size)
    data = stream.read(size)
    if len(data) < size:
        raise CutError("the record ends too early")
    return data


def _within_limit(record: bytes) -> bytes:
    check_size(len(record))
    return record


def check_size(size: int) -> None:
    if not 0 <= size <= MAX_RECORD:
        raise _too_large()


def _too_large() -> LimitError:
    return LimitError("size", f"a record is damaged, or larger than the limit of {MAX_RECORD >> 20} MiB")
