"""Masks and shortens content that the allowlist lets through. JSON stays JSON."""

import re
from collections.abc import Callable
from typing import Final, final

import orjson
from mypy_extensions import i64

from spanwarden.redaction.detect.detector import Detector
from spanwarden.redaction.detect.kinds import KINDS, marker
from spanwarden.redaction.masks import MASKED, Masks
from spanwarden.redaction.scalars import dump, mask_scalars, parse
from spanwarden.redaction.secrets import mask_secrets

CUT: Final = "…"
MIN_LENGTH: Final = 16
"""No string is cut shorter, which spares the roles and part types that give a message its shape."""

_marker: Final = re.compile("|".join([re.escape(each) for each in (MASKED, *map(marker, KINDS))]))
# How many characters JSON takes to write each one of ASCII.
_WIDTHS: Final = bytes([len(dump(chr(code))) - len('""') for code in range(0x80)])
# A mask or a cut can bring about a new match. A second Spanwarden must find nothing left to do.
_MAX_ROUNDS: Final = 8


@final
class Limits:
    """The `mask`, `max_length` and `detect` of an allowlist entry, ready to be applied by one thread."""

    def __init__(
        self, patterns: tuple[str, ...] = (), max_length: int | None = None, kinds: tuple[str, ...] = ()
    ) -> None:
        self._patterns = patterns
        self._max_length = max_length
        self._kinds = kinds
        self._masks = Masks(patterns) if patterns else None
        self._detector = Detector(frozenset(kinds)) if kinds else None
        self._joined: dict[Limits, Limits] = {}

    def joined(self, other: "Limits") -> "Limits":
        """The limits on a value that two entries fit."""
        both = self._joined.get(other)
        if both is None:
            lengths = [length for length in (self._max_length, other._max_length) if length is not None]
            both = self._joined[other] = Limits(
                self._patterns + other._patterns, min(lengths, default=None), self._kinds + other._kinds
            )
        return both

    def apply(
        self,
        value: object,
        key: str = "",
        detected: dict[str, int] | None = None,
        may_hold_secrets: bool = False,
    ) -> object:
        """The same object if it is within the limits, and None if it cannot be brought within them.

        Lists and maps count as JSON. What `detect` finds is counted in `detected`. A value that
        `may_hold_secrets` has had them masked already, but a mask or a cut can lay another bare.
        """
        detector = self._detector
        if detector is not None:
            detector.counts = {} if detected is None else detected
        for _ in range(_MAX_ROUNDS):
            limited = self._limit_value(value if detector is None else detector.mask_under(key, value))
            if limited is value or not may_hold_secrets:
                return limited
            value = _map_strings(limited, mask_secrets)
            if value == limited:
                return limited
        return None

    def _limit_value(self, value: object) -> object:
        if isinstance(value, str):
            limited = self._limit_text(value, 0)
            return value if limited == value else limited
        # A number is valid JSON alone, but would be taken for plain text.
        text = dump([value])
        limited = self._limit_text(text, len("[]"))
        if limited == text:
            return value
        items = orjson.loads(limited or "[]")
        return items[0] if items else None

    def _limit_text(self, text: str, extra_length: int) -> str | None:
        detector, masks, max_length = self._detector, self._masks, self._max_length
        try:
            for _ in range(_MAX_ROUNDS):
                # A pattern could take a part of a card number, after which its checksum would fail.
                limited = text if detector is None else detector.mask(text)
                if masks is not None:
                    limited = mask_scalars(limited, masks)
                if max_length is not None:
                    limited = _cut(limited, max_length + extra_length)
                if limited == text:
                    return text
                text = limited
        except (RecursionError, orjson.JSONEncodeError):
            pass
        return None


def _cut(text: str, length: int) -> str:
    """JSON gives up the ends of its longest strings first, and only then its last items."""
    if len(text) <= length:
        return text
    document = parse(text)
    if document is None:
        return _cut_plain(text, length)
    strings: list[str] = []
    room = length - len(dump(_shortest(document, strings)))
    longest = _longest_that_fits(strings, room, length)
    # That took each string for plain text. One that is JSON itself can come out a little longer.
    step = 0
    while len(result := dump(shorter := _cut_strings(document, longest))) > length:
        if longest == MIN_LENGTH:
            return _start_of(shorter, length) or dump(CUT)
        step = max(2 * step, (len(result) - length) // max(len(strings), 1), 1)
        longest = max(longest - step, MIN_LENGTH)
    return result


def _shortest(value: object, long_strings: list[str]) -> object:
    """The value with its strings cut to MIN_LENGTH. Those that were longer are added to `long_strings`."""
    if isinstance(value, str) and len(value) > MIN_LENGTH:
        long_strings.append(value)
        return value[:MIN_LENGTH]
    if isinstance(value, list):
        return [_shortest(item, long_strings) for item in value]
    if isinstance(value, dict):
        return {key: _shortest(item, long_strings) for key, item in value.items()}
    return value


def _longest_that_fits(strings: list[str], room: i64, most: i64) -> i64:
    """Gives each string one more character in turn, until they take more than `room` in JSON."""
    strings.sort(key=len, reverse=True)
    length: i64 = MIN_LENGTH
    while length < most:
        for text in strings:
            if len(text) <= length:
                break
            code: i64 = ord(text[length])
            room -= _WIDTHS[code] if code < 0x80 else 1
        if room < 0:
            break
        length += 1
    return length


def _cut_plain(text: str, length: int) -> str:
    end = length - len(CUT)
    for found in _marker.finditer(text, max(end - MIN_LENGTH, 0), end + MIN_LENGTH):
        if found.start() < end < found.end():
            return text[: found.start()] + CUT
    return text[:end] + CUT


def _cut_strings(value: object, length: int) -> object:
    return _map_strings(value, lambda text: _cut(text, length))


def _map_strings(value: object, change: Callable[[str], str]) -> object:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {key: _map_strings(item, change) for key, item in value.items()}
    return value


def _start_of(value: object, length: int) -> str:
    """JSON for as many of the value's first items as fit; empty if not even its brackets do."""
    if isinstance(value, dict):
        brackets, members = "{}", [(dump(key) + ":", item) for key, item in value.items()]
    elif isinstance(value, list):
        brackets, members = "[]", [("", item) for item in value]
    else:
        return ""
    room = length - len(brackets)
    if room < 0:
        return ""
    kept = []
    for key, item in members:
        whole = key + dump(item)
        if len(whole) > room:
            start = _start_of(item, room - len(key))
            if len(start) > len(brackets):
                kept.append(key + start)
            break
        kept.append(whole)
        room -= len(whole) + len(",")
    return brackets[0] + ",".join(kept) + brackets[1]
