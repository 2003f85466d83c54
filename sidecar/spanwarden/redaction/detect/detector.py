"""Replaces what is found with markers such as `[email]`, and counts it."""

import re
from functools import lru_cache
from typing import Final, final

import orjson

from spanwarden.redaction.detect.addresses import Addresses
from spanwarden.redaction.detect.cues import PHONE_WORDS, SSN_WORDS
from spanwarden.redaction.detect.kinds import CARD, EMAIL, IBAN, IP, PHONE, SECRET, SSN, Match, marker
from spanwarden.redaction.detect.numbers import find_numbers
from spanwarden.redaction.scalars import Masker, mask_scalars
from spanwarden.redaction.secrets import SECRET_WORDS, find_secrets

_before_number: Final = re.compile(rb"[:,\[](?:\s|\\+[nrt])*+-?\Z")
_after_number: Final = re.compile(rb"(?:\s|\\+[nrt])*+[,\]}]")
_password: Final = re.compile(r'passw(?:or)?d"', re.IGNORECASE)
_MAX_INDENT: Final = 256
_telling_key: Final = re.compile(
    rb"(?:%b|%b|%b)(?:[._]?number)?\Z" % (PHONE_WORDS, SSN_WORDS, SECRET_WORDS.encode()), re.IGNORECASE
)


@final
class Detector(Masker):
    def __init__(self, kinds: frozenset[str]) -> None:
        super().__init__()
        self.counts: dict[str, int] = {}
        """Where matches are counted, by kind. Whoever uses the detector puts its own table here."""
        self._kinds = kinds
        self._has_numbers = not kinds.isdisjoint((CARD, IBAN, PHONE, SSN, IP))
        self._addresses = None if kinds.isdisjoint((EMAIL, IP, SECRET)) else Addresses(SECRET in kinds)

    def mask(self, text: str) -> str:
        """The same object if nothing is found. JSON stays valid."""
        data = text.encode()
        matches, may_hold_secret = self._find(data)
        if not matches and not may_hold_secret:
            return text
        if may_hold_secret or any(_may_be_json_number(data, match) for match in matches):
            data = mask_scalars(text, self).encode()
            # A cue can lie outside the string that it is about, as the key of a list does.
            matches = [match for match in self._find(data)[0] if not _may_be_json_number(data, match)]
        return self._replace(data, matches)

    def mask_under(self, key: str, value: object) -> object:
        """A value of a key such as `customer.phone`, which is a cue as the key of a JSON member is."""
        if not _is_telling(key) or not isinstance(value, str | int):
            return value
        member = orjson.dumps({key: value}).decode()
        masked = self.mask(member)
        return value if masked == member else next(iter(orjson.loads(masked).values()))

    def plain(self, text: str) -> str:
        if SECRET in self._kinds:
            text = self._without_secrets(text)
        data = text.encode()
        return self._replace(data, self._find(data)[0])

    def by_key(self, member: str, value_at: int) -> str:
        if member[value_at] == '"':
            secrets = find_secrets(member) if SECRET in self._kinds else []
            kinds = [SECRET for start, _ in secrets if start == value_at + 1]
        else:
            data = member.encode()
            kinds = [kind for _, end, kind in self._find(data)[0] if end == len(data)]
            if SECRET in self._kinds and _password.search(member, 0, value_at):
                kinds = [SECRET]
        return self._count(kinds[0]) if kinds else ""

    def _find(self, data: bytes) -> tuple[list[Match], bool]:
        """The matches but for secrets, and whether there may be any of those."""
        matches: list[Match] = []
        may_hold_secret = self._addresses is not None and self._addresses.find(data, matches)
        if self._has_numbers:
            find_numbers(data, matches)
        return [match for match in matches if match[2] in self._kinds], may_hold_secret

    def _replace(self, data: bytes, matches: list[Match]) -> str:
        """Matches that overlap get the marker of the first and longest."""
        parts = []
        at = 0
        for start, end, kind in sorted(matches, key=_position):
            if start >= at:
                parts += [data[at:start], self._count(kind).encode()]
            at = max(at, end)
        return b"".join([*parts, data[at:]]).decode()

    def _without_secrets(self, text: str) -> str:
        parts = []
        at = 0
        for start, end in sorted(find_secrets(text)):
            if start >= at:
                parts += [text[at:start], self._count(SECRET)]
            at = max(at, end)
        return "".join([*parts, text[at:]])

    def _count(self, kind: str) -> str:
        self.counts[kind] = self.counts.get(kind, 0) + 1
        return marker(kind)


def _position(match: Match) -> tuple[int, int]:
    return match[0], -match[1]


def _may_be_json_number(data: bytes, match: Match) -> bool:
    start, end, _ = match
    if not data[start:end].isdigit() or not _after_number.match(data, end):
        return False
    return _before_number.search(data, max(start - _MAX_INDENT, 0), start) is not None


@lru_cache(maxsize=4096)
def _is_telling(key: str) -> bool:
    return _telling_key.search(key.encode()) is not None
