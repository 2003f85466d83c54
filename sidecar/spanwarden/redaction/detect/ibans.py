"""Recognises an IBAN by its country's length and its checksum."""

import re
from typing import Final

from mypy_extensions import i64

# From the IBAN registry, which SWIFT keeps for ISO 13616.
_COUNTRIES: Final = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_LENGTHS: Final = {
    int.from_bytes(code.lower().encode()): length
    for length, codes in _COUNTRIES.items()
    for code in codes.split()
}
_GAP: Final = rb"[ .-]|\xc2\xa0|\xe2\x80\xaf|\\{1,8}u(?:00[aA]0|202[fF])"
_gap: Final = re.compile(_GAP)
_shapes: Final[dict[int, re.Pattern[bytes]]] = {}


def end_of_iban(data: bytes, start: i64) -> i64:
    """Where the IBAN that begins with the two letters at `start` ends, or 0 if there is none."""
    length = _LENGTHS.get(data[start] << 8 | data[start + 1] | 0x2020)
    if length is None:
        return 0
    if length not in _shapes:
        _shapes[length] = re.compile(rb"..(?:(?:%b)?[A-Za-z0-9]){%d}(?![A-Za-z0-9])" % (_GAP, length - 2))
    found = _shapes[length].match(data, start)
    if found is None:
        return 0
    iban = _gap.sub(b"", found[0]).decode()
    number = "".join([str(int(sign, 36)) for sign in iban[4:] + iban[:4]])
    return found.end() if iban[2:4].isdecimal() and int(number) % 97 == 1 else 0
