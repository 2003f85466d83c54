"""Finds card, phone and social security numbers, IBANs and IPv4 addresses.

One loop finds each run of digits and the separators between them. Nearly all runs are too short, or are a
date, a decimal or part of an id, and cost nothing more. The others are rewritten in plain ASCII and examined.
"""

import re
from typing import Final, final

from librt.strings import read_i64_le
from mypy_extensions import i64

from spanwarden.conventions.shapes import passes_luhn
from spanwarden.otlp.wire.search import HIGH_BITS
from spanwarden.redaction.detect import cues
from spanwarden.redaction.detect.boundaries import (
    BACKSLASH,
    byte_at,
    end_of_escape,
    follows_word,
    is_digit,
    is_letter,
)
from spanwarden.redaction.detect.ibans import end_of_iban
from spanwarden.redaction.detect.kinds import CARD, IBAN, IP, PHONE, SSN, Match

_SPACE: Final = 0x20
_OPEN: Final = 0x28
_CLOSE: Final = 0x29
_PLUS: Final = 0x2B
_HYPHEN: Final = 0x2D
_DOT: Final = 0x2E
_SLASH: Final = 0x2F
_UNDERSCORE: Final = 0x5F
_E: Final = 0x65
_ZEROS: Final = 0x3030303030303030
_TENS: Final = 0x0A0A0A0A0A0A0A0A
_MIN_DIGITS: Final = 7
_MAX_PHONE_DIGITS: Final = 15
_MAX_CARD_DIGITS: Final = 19
_MAX_SEPARATORS: Final = 3
_DATE_LENGTH: Final = 10
# A longer run is a table of numbers. It is examined in pieces, which keeps the memory small.
_MAX_RUN: Final = 4096

# Spaces and hyphens as word processors and models write them: in UTF-8, escaped in JSON, and in a URL.
_WIDE_SPACE: Final = rb"\xc2\xa0|\xe2\x80[\x89\xaf]|\\{1,8}u(?:00[aA]0|2009|202[fF])|%20"
_WIDE_HYPHEN: Final = rb"\xe2\x80[\x90-\x93]|\\{1,8}u201[0-3]"
_wide: Final = re.compile(rb"(%b)|%b" % (_WIDE_SPACE, _WIDE_HYPHEN))
_escaped_plus: Final = re.compile(rb"(?:\\+u002[bB]|%2[bB])\Z")
_extension: Final = re.compile(rb" ?(?:x|ext\.? ?)[0-9]{1,6}(?![0-9A-Za-z])", re.IGNORECASE)

# The patterns below see a run with `a` for a letter that touches it, and `_` for a word joined by a sign.
_FIRST: Final = r"(?<![\w.-])"
_LAST: Final = r"(?![\w]|[.-][0-9])"
_OCTET: Final = r"(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"
_ipv4: Final = re.compile(rf"(?<![a0-9.]){_OCTET}(?:\.{_OCTET}){{3}}(?![a0-9]|\.[0-9])")
_date: Final = re.compile(
    r"(?<![0-9./+-])(?:(?:19|20)[0-9]{2}([-./])[01]?[0-9]\1[0-3]?[0-9]"
    r"|[0-3]?[0-9]([-./])[0-3]?[0-9]\2(?:19|20)[0-9]{2}"
    r"|(?:19|20)[0-9]{2} ?- ?(?:19|20)[0-9]{2})(?![0-9]|[-.][0-9])"
)
_card_start: Final = re.compile(
    r"(?<![a0-9+])(?<![0-9][.-])(?=([0-9]{12,19}|[0-9]{4,8}(?:(?:[ .-]|  | - )[0-9]{1,8}+){1,4})(?![0-9]))"
)
_group: Final = re.compile(r"[0-9]+")
# Each network's first digits and lengths: Visa, Mastercard and Mir, Amex, Diners, JCB, Maestro with Discover
# and UnionPay, RuPay and Troy.
_issued: Final = re.compile(
    r"4(?:.{12}|.{15}|.{18})|(?:5[1-5]|2[2-7]).{14}|3[47].{13}|3[0689].{12,17}|35.{14,17}|(?:2131|1800).{11}"
    r"|(?=5[06-8]|6|0604).{12,19}|(?=8[12]|9792).{16}"
)
_ssn: Final = re.compile(
    rf"{_FIRST}(?<!\+)(?!000|666)[0-9]{{3}}([ .-]?)(?!00)[0-9]{{2}}\1(?!0000)[0-9]{{4}}{_LAST}"
)
_NORTH_AMERICAN: Final = (
    r"(?:(?:\+|00)?1[ .-]?)?(?:\([2-9][0-9]{2}\)[ -]?|[2-9][0-9]{2}[ .-])[0-9]{3}[ .-][0-9]{4}"
    r"|[2-9][0-9]{2}-[0-9]{7}"
)
_GROUPS: Final = r"\(?\+?\(?[0-9]++(?:(?:\)[ .-]?|[ .-]?\(| ?[/-] ?|[ .])[0-9]++){0,7}"
_phone: Final = re.compile(rf"{_FIRST}(?:({_NORTH_AMERICAN}){_LAST}|{_GROUPS})")
# With a country code, with an area code in brackets, or with the zero that precedes one in most countries.
_dialled: Final = re.compile(
    r"\(?\+\(?[1-9].{7,}|00 ?[1-9][0-9]{0,2}[ (-].{7,}|\([0-9]{2,5}\).{7,}"
    r"|0[1-9][0-9]{0,3}[ ./-](?=.*[0-9]{2}).{7,}"
)


def find_numbers(data: bytes, found: list[Match]) -> None:
    size: i64 = len(data)
    at: i64 = 0
    while at < size:
        if at + 8 <= size and not _has_digit(read_i64_le(data, at)):
            at += 8
        else:
            while at < size and not is_digit(data[at]):
                at += 1
            if at < size:
                at = _read_run(data, at, found)


def _has_digit(word: i64) -> bool:
    """Tests eight bytes at once: digits become 0 to 9, and subtracting 10 sets the high bit of just those."""
    values = word ^ _ZEROS
    return (values - _TENS) & ~values & HIGH_BITS != 0


def _read_run(data: bytes, start: i64, found: list[Match]) -> i64:
    """Examines the run that begins with the digit at `start`, and returns where to go on."""
    end = end_of_escape(data, start)
    if end > start:
        return end
    end = _end_of_iban(data, start, found)
    if end > 0:
        return end
    if follows_word(data, start):
        return _end_of_id(data, start)
    if _is_iso_date(data, start):
        return start + _DATE_LENGTH
    digits: i64 = 0
    groups: i64 = 0
    dots: i64 = 0
    at = start
    while is_digit(byte_at(data, at)) and at - start < _MAX_RUN:
        end = at
        while is_digit(byte_at(data, end)):
            end += 1
        digits += end - at
        groups += 1
        at = _end_of_separators(data, end)
        if at == end + 1 and data[end] == _DOT and is_digit(byte_at(data, at)):
            dots += 1
    if digits >= _MIN_DIGITS or dots >= 3:
        is_decimal = groups == 2 and dots == 1 and byte_at(data, start - 1) != _PLUS
        # Only a card is long enough to stand out from an id such as `order_4421486`.
        is_id = groups == 1 and (digits > _MAX_CARD_DIGITS or (digits < 15 and _is_joined(data, start)))
        if not is_decimal and not is_id:
            _Run(data, start, end).examine(found)
    return end


def _end_of_iban(data: bytes, digit: i64, found: list[Match]) -> i64:
    start = digit - (3 if byte_at(data, digit - 1) == _SPACE else 2)
    if not (is_letter(byte_at(data, start)) and is_letter(byte_at(data, start + 1))):
        return 0
    # A country's two letters begin a word, and two check digits follow them.
    if is_letter(byte_at(data, digit + 1)) or follows_word(data, start) or end_of_escape(data, start) > start:
        return 0
    end = end_of_iban(data, start)
    if end > 0:
        found.append((start, end, IBAN))
    return end


def _is_iso_date(data: bytes, start: i64) -> bool:
    if byte_at(data, start + 4) != _HYPHEN or byte_at(data, start + 7) != _HYPHEN:
        return False
    after = byte_at(data, start + _DATE_LENGTH)
    whole = is_digit(byte_at(data, start + _DATE_LENGTH - 1)) and not is_digit(after) and after != _HYPHEN
    return whole and data[start : start + 2] in (b"19", b"20")


def _end_of_id(data: bytes, at: i64) -> i64:
    """Passes over the digits of a word such as `v1.2.3.4`, or of a UUID."""
    byte = byte_at(data, at)
    while is_digit(byte) or byte in (_HYPHEN, _DOT):
        at += 1
        byte = byte_at(data, at)
    return at


def _is_joined(data: bytes, at: i64) -> bool:
    sign = byte_at(data, at - 1)
    return sign in (_UNDERSCORE, _HYPHEN) and follows_word(data, at - 1)


def _end_of_separators(data: bytes, at: i64) -> i64:
    for _ in range(_MAX_SEPARATORS):
        byte = byte_at(data, at)
        if byte in (_SPACE, _HYPHEN, _DOT, _OPEN, _CLOSE, _SLASH):
            at += 1
        elif (byte in (0xC2, 0xE2, 0x25) or _starts_code_point(data, at)) and (wide := _wide.match(data, at)):
            at = wide.end()
        else:
            break
    return at


def _starts_code_point(data: bytes, at: i64) -> bool:
    return byte_at(data, at) == BACKSLASH and byte_at(data, at + 1) in (BACKSLASH, 0x75)


@final
class _Run:
    """A run in plain ASCII, with the signs before it and what touches it, and each character's position."""

    def __init__(self, data: bytes, start: i64, end: i64) -> None:
        self._data = data
        self._signs: list[str] = []
        self._positions: list[int] = []
        self._open(start)
        while start < end:
            byte: i64 = data[start]
            wide = None if is_digit(byte) or byte == _SPACE else _wide.match(data, start)
            self._add(chr(byte) if wide is None else " " if wide[1] else "-", start)
            start = start + 1 if wide is None else wide.end()
        touched = is_letter(byte_at(data, end)) and not _extension.match(data, end)
        self._add("a" if touched else " ", end)
        self._text = "".join(self._signs)

    def _add(self, sign: str, position: i64) -> None:
        self._signs.append(sign)
        self._positions.append(position)

    def _open(self, digit: i64) -> None:
        """Adds the `+` and `(` before the first digit, and what comes before them."""
        data = self._data
        start = digit
        while digit - start < 2 and byte_at(data, start - 1) in (_PLUS, _OPEN):
            start -= 1
        escaped = byte_at(data, digit - 1) | 0x20 == 0x62
        plus = _escaped_plus.search(data, max(digit - 16, 0), digit) if escaped else None
        if plus is not None:
            self._add("+", plus.start())
        elif byte_at(data, start - 1) | 0x20 == _E and is_digit(byte_at(data, start - 2)):
            self._add("a", start)  # An exponent, as in 1e+10.
        elif _is_joined(data, start):
            self._add("_", start)
        for at in range(start, digit):
            self._add("a" if self._signs == ["a"] else chr(data[at]), at)

    def examine(self, found: list[Match]) -> None:
        """What one kind has taken is blanked, so the surer kinds go first."""
        if self._text.count(".") >= 3:
            self._addresses(found)
        if len(self._text) > 12:
            self._cards(found)
        self._text = _date.sub(_blank, self._text)
        for ssn in _ssn.finditer(self._text):
            if self._is_ssn(ssn):
                self._take(ssn.start(), ssn.end(), SSN, found)
        self._phones(found)

    def _take(self, start: int, end: int, kind: str, found: list[Match]) -> None:
        found.append((self._positions[start], self._positions[end], kind))
        self._text = self._text[:start] + "," * (end - start) + self._text[end:]

    def _addresses(self, found: list[Match]) -> None:
        for address in _ipv4.finditer(self._text):
            if cues.says_version(self._data, self._positions[address.start()]):
                self._take(address.start(), address.end(), IP, [])
            else:
                self._take(address.start(), address.end(), IP, found)

    def _cards(self, found: list[Match]) -> None:
        """A card may be followed by its expiry date or its code, so each group in turn may be its last."""
        for candidate in _card_start.finditer(self._text):
            start, end = candidate.span(1)
            digits, card_end = "", 0
            for group in _group.finditer(self._text, start, end):
                if not digits and group.start() > start:
                    break
                digits += group[0]
                fits = len(digits) >= 15 or self._text[start - 1] != "_"
                if fits and self._ends_at(group.end()) and _issued.fullmatch(digits) and passes_luhn(digits):
                    card_end = group.end()
                if len(group[0]) < 4:
                    break
            if card_end > 0:
                self._take(start, card_end, CARD, found)

    def _ends_at(self, end: int) -> bool:
        sign = self._text[end]
        return sign != "a" and not (sign in ".-" and self._text[end + 1 : end + 2].isdecimal())

    def _is_ssn(self, ssn: re.Match[str]) -> bool:
        """With spaces or dots it could be part of a phone number, so it has to stand alone."""
        alone = not any(map(str.isdecimal, self._text[max(ssn.start() - 2, 0) : ssn.start()]))
        alone = alone and not self._text[ssn.end() + 1 : ssn.end() + 2].isdecimal()
        if ssn[1] == "-" or (ssn[1] != "" and alone):
            return True
        return cues.says_ssn(self._data, self._positions[ssn.start()])

    def _phones(self, found: list[Match]) -> None:
        at = 0
        while number := _phone.search(self._text, at):
            start, at = number.start(), self._end_of_phone(number)
            if self._text[start] == "(" and ")" not in self._text[start:at]:
                start += 1
            if number[1] or self._is_phone(start, at):
                extension = _extension.match(self._data, self._positions[at])
                found.append(
                    (self._positions[start], extension.end() if extension else self._positions[at], PHONE)
                )

    def _end_of_phone(self, number: re.Match[str]) -> int:
        """Where too many digits follow one another, the number ends at the last space that it can."""
        start, end = number.span()
        while _count_digits(self._text[start:end]) > _MAX_PHONE_DIGITS or self._text[end] == "a":
            space = self._text.rfind(" ", start, end)
            if space < 0:
                break
            end = space
        return end

    def _is_phone(self, start: int, end: int) -> bool:
        number = self._text[start:end]
        digits = _count_digits(number)
        if not _MIN_DIGITS <= digits <= _MAX_PHONE_DIGITS or not self._ends_at(end):
            return False
        if _dialled.fullmatch(number) and (digits >= 9 or (digits == 8 and number[0] in "+(")):
            return True
        grouped = digits < len(number)
        return cues.says_phone(self._data, self._positions[start], self._positions[end], grouped)


def _count_digits(text: str) -> int:
    return sum(map(str.isdecimal, text))


def _blank(found: re.Match[str]) -> str:
    return "," * len(found[0])
