"""Finds e-mail and IPv6 addresses, and notices what may be a secret, in one pass of RE2."""

import re
from ipaddress import IPv6Address
from typing import Any, Final, final

from mypy_extensions import i64

from spanwarden.redaction.detect.boundaries import byte_at, end_of_escape, follows_word, is_alphanumeric
from spanwarden.redaction.detect.kinds import EMAIL, IP, Match
from spanwarden.redaction.masks import PatternSet, compile_for_bytes
from spanwarden.redaction.secrets import SIGN_OF_SECRET

# Latin, Greek, Cyrillic, Hebrew and Arabic, in UTF-8 or escaped. A script with no spaces would join it.
_LETTER: Final = (
    r"(?:[A-Za-z]|[\xc3-\xdf][\x80-\xbf]|\xe1[\xb8-\xbb][\x80-\xbf]"
    r"|\\+u(?:00[c-fC-F]|0[1-7][[:xdigit:]]|1[eE][[:xdigit:]])[[:xdigit:]])"
)
_PART: Final = rf"(?:{_LETTER}|[0-9_-])+"
# Between the @ and a dot, Chinese and Japanese cannot join what is around the address.
_IDEOGRAPH: Final = (
    r"(?:\xe3[\x81-\x83]|[\xe4-\xe9][\x80-\xbf])[\x80-\xbf]"
    r"|\\+u(?:30[4-9a-fA-F]|[4-9][[:xdigit:]]{2})[[:xdigit:]]"
)
_LABEL: Final = rf"(?:{_LETTER}|[0-9_-]|{_IDEOGRAPH})+"
_AT: Final = r"(?:@|%40|\\+u0040| ?[(\[](?:at|AT)[)\]] ?)"
_DOT: Final = r"(?:\.| ?[(\[](?:dot|DOT)[)\]] ?)"
_JOIN: Final = rf"(?:{_DOT}|[+']|%2[bB]|\\+u002[bB7])"
_EMAIL: Final = rf"{_PART}(?:{_JOIN}+{_PART})*{_AT}(?:{_LABEL}{_DOT})+{_LETTER}{{2,}}"
# An address in full, or a shortened one of a range in use. Others look like code, such as `a[1::2]`.
_IPV6: Final = (
    r"(?:[[:xdigit:]]{3,4}(?::[[:xdigit:]]{1,4}){7}"
    r"|[23fF][[:xdigit:]]{3}:(?:[[:xdigit:]]{0,4}:){1,7}[[:xdigit:]]{0,4})"
)

_at: Final = re.compile(_AT.encode())
_ipv6: Final = re.compile(rb"[0-9A-Fa-f:]+")
# What only looks like an address: a URL whose password was masked, and an image such as `logo@2x.png`.
_no_address: Final = re.compile(rb"REDACTED@.*|.*@[0-9]x\.(?:png|jpe?g|gif|webp|svg)")


@final
class Addresses:
    def __init__(self, with_secrets: bool) -> None:
        addresses = f"{_EMAIL}|{_IPV6}"
        first = f"{addresses}|{SIGN_OF_SECRET}" if with_secrets else addresses
        self._addresses = compile_for_bytes(addresses)
        self._first = compile_for_bytes(first)
        self._any = PatternSet((first,), in_bytes=True)

    def find(self, data: bytes, found: list[Match]) -> bool:
        """Adds the addresses to `found`. Returns whether the data may hold a secret."""
        if not self._any.matching(data):
            return False
        secret_at = _search(self._first, data, 0, found)
        if secret_at >= 0:
            # One sign is enough. Each further one inside a long word would make RE2 read that word again.
            _search(self._addresses, data, secret_at, found)
        return secret_at >= 0


def _search(pattern: Any, data: bytes, at: int, found: list[Match]) -> int:
    """Adds addresses until something else matches, and returns where that is, or -1."""
    for match in pattern.finditer(data, at):
        extent: tuple[int, int] = match.span()
        start, end = extent
        if sign := _at.search(data, start, end):
            start = int(end_of_escape(data, start))
            if start <= sign.start() and not _no_address.fullmatch(data, start, end):
                found.append((start, end, EMAIL))
        elif _ipv6.fullmatch(data, start, end):
            _add_ipv6(data, start, end, found)
        else:
            return start
    return -1


def _add_ipv6(data: bytes, start: i64, end: i64, found: list[Match]) -> None:
    if data.endswith(b":", start, end) and not data.endswith(b"::", start, end):
        end -= 1
    start = end_of_escape(data, start)
    if follows_word(data, start) or is_alphanumeric(byte_at(data, end)):
        return
    try:
        IPv6Address(data[start:end].decode())
    except ValueError:
        return
    found.append((start, end, IP))
