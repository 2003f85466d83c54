"""Cuts a request into smaller ones by bytes. Each part repeats the resource and scope of its records."""

from typing import Final, final

from mypy_extensions import i64

from spanwarden.otlp.signals import LOGS, METRICS, TRACES, Signal
from spanwarden.otlp.wire import LENGTH, length_field, read_field, varint_size

# For each level from the request down to the records' parent, the fields that hold the next level.
_RESOURCES: Final = frozenset([1])
_SCOPES: Final = frozenset([2])
_RECORDS: Final = frozenset([2])
_METRIC_KINDS: Final = frozenset([5, 7, 9, 10, 11])
_POINTS: Final = frozenset([1])
_LEVELS: Final = {
    TRACES: [_RESOURCES, _SCOPES, _RECORDS],
    LOGS: [_RESOURCES, _SCOPES, _RECORDS],
    METRICS: [_RESOURCES, _SCOPES, _RECORDS, _METRIC_KINDS, _POINTS],
}
# A resource that nearly fills a part would be copied once for each record. Records must get one byte
# in this many, which keeps the output within a fixed multiple of the input.
_LEAST_SHARE: Final = 16


@final
class Part:
    def __init__(self, signal: Signal, data: bytes) -> None:
        self.signal = signal
        self.data = data

    @property
    def count(self) -> int:
        """Its spans, log records or metric points."""
        return _count(_LEVELS[self.signal], 0, self.data, 0, len(self.data))


@final
class Split:
    def __init__(self, parts: list[Part], oversized: int) -> None:
        self.parts = parts
        self.oversized = oversized
        """How many records fit no part, and were left out."""


def split(signal: Signal, data: bytes, limit: int) -> Split:
    """Requests of at most `limit` bytes, with the records in their order."""
    if len(data) <= limit:
        return Split([Part(signal, data)], 0)
    cutter = _Cutter(signal, data, limit, False)
    return Split([Part(signal, piece) for piece in cutter.cut(0, 0, len(data), limit)], cutter.oversized)


def pieces(signal: Signal, data: bytes, size: int) -> list[bytes]:
    """Like `split`, but what is larger than `size` and cannot be cut gets a piece of its own."""
    return [data] if len(data) <= size else _Cutter(signal, data, size, True).cut(0, 0, len(data), size)


def _count(levels: list[frozenset[int]], level: i64, data: bytes, at: i64, end: i64) -> i64:
    if level == len(levels):
        return 1
    count: i64 = 0
    while at < end:
        tag, start, at = read_field(data, at, end)
        if _holds_records(levels[level], tag):
            count += _count(levels, level + 1, data, start, at)
    return count


def _holds_records(numbers: frozenset[int], tag: i64) -> bool:
    return tag & 7 == LENGTH and tag >> 3 in numbers


@final
class _Cutter:
    def __init__(self, signal: Signal, data: bytes, limit: i64, keeps_oversized: bool) -> None:
        self.levels = _LEVELS[signal]
        self.data = data
        self.least_room = limit // _LEAST_SHARE
        self.keeps_oversized = keeps_oversized
        self.oversized: i64 = 0

    def cut(self, level: i64, at: i64, end: i64, room: i64) -> list[bytes]:
        """Versions of one message, each of at most `room` bytes, that share out what it holds."""
        if level == len(self.levels):
            return self.too_large(level, at, end)
        header = self.header(level, at, end)
        room -= len(header)
        if room <= self.least_room:
            return self.too_large(level, at, end)
        versions: list[bytes] = []
        held = [header]
        used: i64 = 0
        for child in self.children(level, at, end, room):
            if used and used + len(child) > room:
                versions.append(b"".join(held))
                held = [header]
                used = 0
            held.append(child)
            used += len(child)
        if used:
            versions.append(b"".join(held))
        return versions

    def too_large(self, level: i64, start: i64, end: i64) -> list[bytes]:
        if self.keeps_oversized:
            return [self.data[start:end]]
        self.oversized += _count(self.levels, level, self.data, start, end)
        return []

    def header(self, level: i64, at: i64, end: i64) -> bytes:
        """The fields that every version of the message repeats."""
        fields: list[bytes] = []
        while at < end:
            field = at
            tag, _, at = read_field(self.data, at, end)
            if not _holds_records(self.levels[level], tag):
                fields.append(self.data[field:at])
        return b"".join(fields)

    def children(self, level: i64, at: i64, end: i64, room: i64) -> list[bytes]:
        """The other fields, cut so that each fits `room`."""
        fields: list[bytes] = []
        while at < end:
            field = at
            tag, start, at = read_field(self.data, at, end)
            if not _holds_records(self.levels[level], tag):
                continue
            if at - field <= room:
                fields.append(self.data[field:at])
            else:
                for version in self.cut(level + 1, start, at, room - 1 - varint_size(room)):
                    fields.append(length_field(tag >> 3, version))
        return fields
