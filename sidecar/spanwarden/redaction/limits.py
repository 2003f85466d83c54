"""Masks and shortens content that the allowlist lets through. JSON stays JSON."""

import re
from bisect import bisect
from collections.abc import Sequence
from typing import Final

import orjson

from spanwarden.redaction.masks import Masks, masks_of

MASKED: Final = "[masked]"
CUT: Final = "…"
MIN_LENGTH: Final = 16
"""No string is cut shorter, which spares the roles and part types that give a message its shape."""

_marker: Final = re.compile(re.escape(MASKED).encode())
_JSON_START: Final = re.compile(r'\s*+[\[{"]')
_STRING: Final = r'"(?:[^"\\]++|\\.)*+"'
_scalar: Final = re.compile(rf"(?:({_STRING})(\s*+:\s*+))?({_STRING}|-?\d[\d.eE+-]*+)", re.DOTALL)
# A mask or a cut can bring about a new match. A second Spanwarden must find nothing left to do.
_MAX_ROUNDS: Final = 8


def limit_text(text: str, patterns: Sequence[str], max_length: int | None) -> str | None:
    """None if the text cannot be brought within the limits, and so has to go."""
    masks = masks_of(tuple(patterns)) if patterns else None
    try:
        for _ in range(_MAX_ROUNDS):
            limited = _mask(text, masks) if masks else text
            if max_length is not None:
                limited = _cut(limited, max_length)
            if limited == text:
                return text
            text = limited
    except (RecursionError, orjson.JSONEncodeError):
        pass
    return None


def limit_value(value: object, patterns: Sequence[str], max_length: int | None) -> object:
    """The same object if it is within the limits; None as for `limit_text`. Lists and maps count as JSON."""
    if isinstance(value, str):
        limited = limit_text(value, patterns, max_length)
        return value if limited == value else limited
    # A number is valid JSON alone, but would be taken for plain text.
    text = _dump([value])
    limited = limit_text(text, patterns, None if max_length is None else max_length + len("[]"))
    if limited == text:
        return value
    items = orjson.loads(limited or "[]")
    return items[0] if items else None


def _dump(value: object) -> str:
    return orjson.dumps(value, default=_as_text).decode()


def _as_text(data: bytes) -> str:
    return data.decode("utf-8", "replace")


def _parse(text: str) -> object:
    """None for text that is not a JSON array, object or string."""
    if _JSON_START.match(text):
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass
    return None


def _mask(text: str, masks: Masks) -> str:
    if _parse(text) is None:
        return _mask_plain(text, masks)
    return _scalar.sub(lambda found: _mask_member(found, masks), text)


def _mask_member(found: re.Match[str], masks: Masks) -> str:
    """`found` is a string or number of a JSON text, with its key if it has one."""
    member = found[0]
    if member in masks.clean:
        return member
    masked = _mask_key_and_value(found, masks)
    if masked == member:
        masks.note_clean(member)
    return masked


def _mask_key_and_value(found: re.Match[str], masks: Masks) -> str:
    value = _mask_scalar(found[3], masks)
    if not found[1]:
        return value
    key = _mask_scalar(found[1], masks)
    if value == found[3]:
        # A pattern such as `"pin": \d+` tells a value by its key.
        value_at = len((found[1] + found[2]).encode())
        for start, end in masks.find(found[0].encode()):
            if start < value_at < end:
                value = _dump(MASKED)
    return key + found[2] + value


def _mask_scalar(token: str, masks: Masks) -> str:
    """Patterns see a string without its escapes. It may be JSON again, as a tool call's arguments are."""
    if token in masks.clean:
        return token
    text = orjson.loads(token) if token.startswith('"') else token
    masked = _mask(text, masks)
    if masked != text:
        return _dump(masked)
    masks.note_clean(token)
    return token


def _mask_plain(text: str, masks: Masks) -> str:
    """Matches that overlap each other, or an earlier mask, become one mask."""
    data = text.encode()
    spans = masks.find(data)
    if not spans:
        return text
    kept = []
    at = 0
    for start, end in sorted(spans + [found.span() for found in _marker.finditer(data)]):
        if start >= at:
            kept.append(data[at:start])
        at = max(at, end)
    return MASKED.encode().join([*kept, data[at:]]).decode("utf-8", "replace")


def _cut(text: str, length: int) -> str:
    """JSON gives up the ends of its longest strings first, and only then its last items."""
    if len(text) <= length:
        return text
    document = _parse(text)
    if document is None:
        return _cut_plain(text, length)
    strings = _long_strings(document, [])
    room = length - len(_dump(document)) + len(_dump(strings))
    lengths = range(MIN_LENGTH + 1, length + 1)
    longest = MIN_LENGTH + bisect(lengths, room, key=lambda most: len(_dump([s[:most] for s in strings])))
    # That took each string for plain text. One that is JSON itself can come out a little longer.
    step = 0
    while len(result := _dump(shorter := _cut_strings(document, longest))) > length:
        if longest == MIN_LENGTH:
            return _start_of(shorter, length) or _dump(CUT)
        step = max(2 * step, (len(result) - length) // max(len(strings), 1), 1)
        longest = max(longest - step, MIN_LENGTH)
    return result


def _long_strings(value: object, found: list[str]) -> list[str]:
    if isinstance(value, str) and len(value) > MIN_LENGTH:
        found.append(value)
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            _long_strings(item, found)
    return found


def _cut_plain(text: str, length: int) -> str:
    end = length - len(CUT)
    mask_at = text.find(MASKED, max(end - len(MASKED) + 1, 0), end + len(MASKED) - 1)
    return text[: end if mask_at < 0 else mask_at] + CUT


def _cut_strings(value: object, length: int) -> object:
    if isinstance(value, str):
        return _cut(value, length)
    if isinstance(value, list):
        return [_cut_strings(item, length) for item in value]
    if isinstance(value, dict):
        return {key: _cut_strings(item, length) for key, item in value.items()}
    return value


def _start_of(value: object, length: int) -> str:
    """JSON for as many of the value's first items as fit; empty if not even its brackets do."""
    if isinstance(value, dict):
        brackets, members = "{}", [(_dump(key) + ":", item) for key, item in value.items()]
    elif isinstance(value, list):
        brackets, members = "[]", [("", item) for item in value]
    else:
        return ""
    room = length - len(brackets)
    if room < 0:
        return ""
    kept = []
    for key, item in members:
        whole = key + _dump(item)
        if len(whole) > room:
            start = _start_of(item, room - len(key))
            if len(start) > len(brackets):
                kept.append(key + start)
            break
        kept.append(whole)
        room -= len(whole) + len(",")
    return brackets[0] + ",".join(kept) + brackets[1]
