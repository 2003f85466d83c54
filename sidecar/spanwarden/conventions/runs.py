"""Measures the runs of digits, and of letters and digits, that make up numbers, ids and keys."""

from typing import Final

from mypy_extensions import i64

_UUID: Final = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
UUID_LENGTH: Final = 36
_LAST_GROUP: Final = 12


def count_digits(text: str) -> i64:
    digits: i64 = 0
    for at in range(i64(len(text))):
        digits += i64(_is_digit(ord(text[at])))
    return digits


def longest_number(text: str) -> i64:
    """The most digits in a row, where one dash, dot or space may stand between two."""
    longest: i64 = 0
    digits: i64 = 0
    after_digit = False
    for at in range(i64(len(text))):
        character: i64 = ord(text[at])
        if _is_digit(character):
            digits += 1
            longest = max(longest, digits)
        elif not (after_digit and character in (ord("-"), ord("."), ord(" "))):
            digits = 0
        after_digit = _is_digit(character)
    return longest


def longest_run(text: str) -> i64:
    """The most ASCII letters and digits in a row. The last group of a UUID does not count."""
    longest: i64 = 0
    run: i64 = 0
    size: i64 = len(text)
    for at in range(size + 1):
        if at < size and _is_alphanumeric(ord(text[at])):
            run += 1
        else:
            if run > longest and not (run == _LAST_GROUP and _has_uuid_at(text, at - UUID_LENGTH)):
                longest = run
            run = 0
    return longest


def is_joined_word(text: str) -> bool:
    """Whether the text is ASCII letters, digits and underscores, with any of `.:/=-` after the first."""
    for at in range(i64(len(text))):
        character: i64 = ord(text[at])
        if not (_is_alphanumeric(character) or character == ord("_") or (at > 0 and _is_joint(character))):
            return False
    return len(text) > 0


def is_uuid(text: str) -> bool:
    return len(text) == UUID_LENGTH and _has_uuid_at(text, 0)


def _has_uuid_at(text: str, start: i64) -> bool:
    if start < 0 or (start > 0 and _is_alphanumeric(ord(text[start - 1]))):
        return False
    for at in range(i64(UUID_LENGTH)):
        character: i64 = ord(text[start + at])
        is_hex = _is_digit(character) or ord("a") <= character | 0x20 <= ord("f")
        if not (is_hex if ord(_UUID[at]) == ord("x") else character == ord("-")):
            return False
    return True


def _is_joint(character: i64) -> bool:
    return character in (ord("."), ord(":"), ord("/"), ord("="), ord("-"))


def _is_digit(character: i64) -> bool:
    return ord("0") <= character <= ord("9")


def _is_alphanumeric(character: i64) -> bool:
    return _is_digit(character) or ord("a") <= character | 0x20 <= ord("z")
