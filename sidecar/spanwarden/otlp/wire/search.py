"""Searches, compares and hashes parts of a request in place, eight bytes at a time.

Compiled, a call of `bytes.find` costs as much as searching a kilobyte does here, and a slice is a copy.
"""

from typing import Final

from librt.strings import read_i64_le
from mypy_extensions import i64

ONES: Final = 0x0101010101010101
HIGH_BITS: Final = -0x7F7F7F7F7F7F7F80  # 0x8080...80 as a signed word
_LOW_BITS: Final = 0x7F7F7F7F7F7F7F7F
# A hash reads no more than this, the last eight bytes and the length.
_HASHED_START: Final = 128


def find(data: bytes, wanted: bytes, start: i64, end: i64) -> i64:
    """As `data.find(wanted, start, end)`, for a short `wanted` that is not empty."""
    last = i64(len(wanted)) - 1
    first_bytes = (i64(wanted[0]) & 0x7F) * ONES
    last_bytes = (i64(wanted[last]) & 0x7F) * ONES
    end -= last
    while start < end:
        if start + 8 <= end:
            differs = read_i64_le(data, start) ^ first_bytes | read_i64_le(data, start + last) ^ last_bytes
            # Subtracting sets the high bit of each byte that was zero: where both ends of `wanted` may be.
            if ((differs & _LOW_BITS) - ONES) & HIGH_BITS == 0:
                start += 8
                continue
        stop = min(start + 8, end)
        while start < stop:
            if data[start] == wanted[0] and equal(wanted, data, start, start + last + 1):
                return start
            start += 1
    return -1


def has_at(data: bytes, wanted: bytes, start: i64, end: i64) -> bool:
    """As `data.startswith(wanted, start, end)`."""
    stop: i64 = start + len(wanted)
    return stop <= end and equal(wanted, data, start, stop)


def equal(raw: bytes, data: bytes, start: i64, end: i64) -> bool:
    """As `raw == data[start:end]`."""
    size = end - start
    if len(raw) != size:
        return False
    at: i64 = 0
    if size < 8:
        while at < size and raw[at] == data[start + at]:
            at += 1
        return at == size
    while at + 8 < size:
        if read_i64_le(raw, at) != read_i64_le(data, start + at):
            return False
        at += 8
    return read_i64_le(raw, size - 8) == read_i64_le(data, end - 8)


def slot_hash(data: bytes, start: i64, end: i64) -> i64:
    """A quick hash, good enough for choosing a slot in a cache."""
    mixed = end - start
    if mixed >= 8:
        mixed += read_i64_le(data, end - 8) >> 4
        end = min(end, start + _HASHED_START)
        while start + 8 < end:
            mixed = mixed >> 3 ^ mixed ^ read_i64_le(data, start)
            start += 8
    else:
        while start < end:
            mixed = mixed * 131 + data[start]
            start += 1
    folded = (mixed ^ mixed >> 29 ^ mixed >> 47) & 0x7FFFFFFF
    return folded * 0x9E3779B1 >> 19
