"""Tells metadata from content by what a value looks like, where no dialect vouches for it.

Every test here errs towards content: what it cannot recognise as an id, a name or a number is taken out.
"""

import re
from hashlib import blake2b
from typing import Final

from spanwarden.conventions.dialect import expand, gather, word_list
from spanwarden.conventions.prefilter import Prefilter
from spanwarden.conventions.runs import (
    UUID_LENGTH,
    count_digits,
    is_joined_word,
    is_uuid,
    longest_number,
    longest_run,
)

# Any number below this is too short to be a card or phone number.
MAX_HARMLESS_NUMBER: Final = 10**8
MAX_NUMBER_LENGTH: Final = 32
MAX_TOKEN_LENGTH: Final = 128
CONSTANT_NAMES: Final = frozenset(expand(gather("constant_names")))

_MAX_NAME_WORDS: Final = 5
_MAX_PHRASE_WORDS: Final = 3
# In a script that has no spaces, such as Chinese, this many characters are about three words.
_MAX_UNSPACED_LETTERS: Final = 8
_SENTENCE_HEAD: Final = 1024
# The least that a pattern below can match. Counting is much quicker than searching, and rules out most texts.
_SHORTEST_KEY: Final = 13
_SHORTEST_RANDOM_SEGMENT: Final = 20
_SHORTEST_RANDOM_RUN: Final = 32
_SHORTEST_SEGMENT_RUN: Final = 12
_PHONE_DIGITS: Final = 8
_LONG_NUMBER_DIGITS: Final = 9
_SLUG_JOINTS: Final = 5
_CONVERSATIONAL: Final = word_list("conversational")
_LINKING: Final = word_list("linking")

_ISSUERS: Final = "[spr]k|gsk|xai|hf|npm|glpat|gh[pousr]|github_pat|xox[a-z]|pplx|whsec"
KEY_PREFIX: Final = rf"(?:{_ISSUERS})[-_]"
SECRET_TOKEN: Final = (
    rf"(?<![A-Za-z0-9])(?:{KEY_PREFIX}"
    r"(?=[\w-]{0,64}[0-9A-Z])[\w-]{16,}+|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}+|eyJ[\w-]{8,512}+\.[\w.-]++)"
)
"""API keys and JSON web tokens, by the prefixes that their issuers give them."""
KEY_STARTS: Final = "|".join([f"{issuer}[-_]" for issuer in _ISSUERS.split("|")]) + "|A[KS]IA|AIza|eyJ"
_KEY_STARTS: Final = Prefilter(KEY_STARTS.split("|"))

_secret_token: Final = re.compile(SECRET_TOKEN, re.ASCII)
_email: Final = re.compile(r"[\w.+-](?:@|%40)[\w-]++\.(?:[\w-]++\.)*[^\W\d]{2}")
_uuid: Final = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_hex_id: Final = re.compile(r"(?<![0-9a-z])(?=[0-9]*[a-f])[0-9a-f]{12,64}(?![0-9a-z])", re.IGNORECASE)
_date: Final = re.compile(r"(?<![0-9])20[0-9]{2}(-?)[01][0-9]\1[0-3][0-9](?![0-9])")
_card: Final = re.compile(r"(?<![\w.])[2-6](?:[- ]?[0-9]){12,18}(?![\w.])")
_phone_or_ssn: Final = re.compile(r"\+[0-9](?:[-. ()]{0,2}[0-9]){7}|\b[0-9]{3}[-.][0-9]{2,3}[-.][0-9]{4}\b")
_number: Final = re.compile(
    r"-?(?:0|[1-9][0-9]{0,7})(?:\.[0-9]{1,20})?(?:e-[0-9]{1,3})?|(?i:true|false|null|none)"
)
_change_of_case: Final = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])")
_structure: Final = re.compile(r"[\"'`\\?!]|%[0-9A-Fa-f]{2}|\+.*\+")
_unspaced_script: Final = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3000-\u9fff\uff00-\uffef]")
# Letters, a small number, or a short code such as L2, S3, k8s or gpt4.
_NAME_PIECE: Final = r"(?:[^\W\d_]{1,32}+|[0-9]{1,4}+|[A-Z0-9]{2,5}+|(?:[a-z]|gpt)?[0-9]{1,2}[a-z]?)"
_name_word: Final = re.compile(rf"[&/-]|\(?{_NAME_PIECE}(?:[-_./]{_NAME_PIECE})*(?:'s|\))?")
_PATH_PIECE: Final = r"(?:[A-Za-z]{1,40}+[0-9]{0,4}+|[0-9]{1,8}+|v[0-9]+[a-z]+[0-9]*|[A-Za-z0-9]{1,5}+)"
_path_words: Final = re.compile(rf"[-_.:~,$*<{{\[]*+(?:{_PATH_PIECE}(?:[-_.:~,$*=>}}\]]++|$))*+")
_plain_words: Final = re.compile(r"(?: [^\W\dA-Z_]++[,.?!]?){5}(?!\S)")
_slug: Final = re.compile(r"(?:[A-Za-z]++[-_]){5}[A-Za-z]")
_id_and_token: Final = re.compile(r"[a-z]*[0-9]{3,}:(?=[\w-]*[0-9A-Z])[\w-]{8,}", re.ASCII)
_ID_AND_TOKEN: Final = Prefilter(["[0-9]" * 3 + ":" + r"[\w-]" * 8])


def stand_in(name: str) -> str:
    """What takes the place of a name or id that is prose. Different ones stay apart."""
    return "withheld-" + blake2b(name.encode("utf-8", "replace"), digest_size=4).hexdigest()


def is_number(text: str) -> bool:
    """Whether the text is a boolean, a null, or a number too short to identify anyone."""
    is_word = len(text) > len("false") and ord(text[0]) > ord("9")
    return not is_word and _number.fullmatch(text) is not None


def is_token(text: str) -> bool:
    """Whether the text can be an id, a type or a version, and is nothing like a secret or a long number."""
    if is_uuid(text):
        return True
    if len(text) > MAX_TOKEN_LENGTH or not is_joined_word(text) or "://" in text:
        return False
    return not (_has_long_number(text) or _has_secret(text) or _is_slug(text))


def has_personal_data(text: str) -> bool:
    """Whether the text holds an e-mail address, or a card, phone or social security number."""
    if ("@" in text or "%40" in text) and _email.search(text):
        return True
    if count_digits(text) < _PHONE_DIGITS:
        return False
    if _phone_or_ssn.search(text):
        return True
    return any(passes_luhn(number) for number in _card.findall(_replace_uuids(text, "")))


def has_api_key(text: str) -> bool:
    return (
        len(text) >= _SHORTEST_KEY
        and _KEY_STARTS.may_match_text(text)
        and _secret_token.search(text) is not None
    )


def is_prose(text: str, may_be_phrase: bool = False) -> bool:
    """Whether a text is more than a name.

    A name is one word, three plain words, or a title such as `Head of Customer Support`. With
    `may_be_phrase` it can also be a few words of instruction, such as `Search the web`.
    """
    if text in CONSTANT_NAMES:
        return False
    if len(text) > MAX_TOKEN_LENGTH or has_personal_data(text) or has_api_key(text):
        return True
    if not text.isascii() and len(_unspaced_script.findall(text)) > _MAX_UNSPACED_LETTERS:
        return True
    words = text.split()
    if len(words) <= 1:
        return _structure.search(text) is not None
    if len(words) > _MAX_NAME_WORDS or is_conversational(words) or not all(map(_name_word.fullmatch, words)):
        return True
    if may_be_phrase or all(not word[0].islower() or word in _LINKING for word in words):
        return False
    return len(words) > _MAX_PHRASE_WORDS or not _LINKING.isdisjoint(words)


def is_sentence(text: str) -> bool:
    """Whether a text reads as something that a person said. Far more than a name passes this test."""
    if text in CONSTANT_NAMES:
        return False
    head = text[:_SENTENCE_HEAD]
    words = head.split()
    if (len(words) > _MAX_PHRASE_WORDS and is_conversational(words)) or _plain_words.search(head):
        return True
    return not head.isascii() and len(_unspaced_script.findall(head)) > 2 * _MAX_UNSPACED_LETTERS


def is_conversational(words: list[str]) -> bool:
    """Whether one of the words is of the kind that people say, and that programmers leave out of names."""
    if len(words) == 2 and words[0] == "my":
        return False  # As in every tutorial's `my agent`.
    return any(word.lower() in _CONVERSATIONAL for word in words[1:]) or words[0] in _CONVERSATIONAL


def is_plain_segment(segment: str) -> bool:
    """Whether a segment of a URL's path is made of words, small numbers, a UUID or a route's placeholder."""
    if segment == "" or is_uuid(segment):
        return True
    if len(segment) > MAX_TOKEN_LENGTH or _has_long_number(segment) or _is_slug(segment):
        return False
    words = _replace_uuids(segment, "id").replace("%3A", ":")
    return _path_words.fullmatch(words) is not None and not is_secret_segment(segment)


def is_secret_segment(segment: str) -> bool:
    """Whether a segment of a URL's path looks like a key. A database's id of 24 hex digits does not."""
    if (":" in segment and _id_and_token.fullmatch(segment)) or has_api_key(segment):
        return True
    if longest_run(segment) < _SHORTEST_SEGMENT_RUN:
        return False
    text = _replace_uuids(segment, "")
    if len(text) < _SHORTEST_RANDOM_SEGMENT or (len(text) <= 24 and _hex_id.fullmatch(text)):
        return False
    longest = longest_run(text)
    # A random text changes between letters, capitals and digits at every second step, and words seldom do.
    changes = len(_change_of_case.findall(text))
    is_random = changes * 4 >= len(text) or (longest >= 24 and changes * 6 >= longest)
    return longest >= _SHORTEST_SEGMENT_RUN and is_random


def may_have_secret_segment(text: str) -> bool:
    """A quick test that is true for any text with a segment for which `is_secret_segment` is."""
    if longest_run(text) >= _SHORTEST_SEGMENT_RUN:
        return True
    return _KEY_STARTS.may_match_text(text) or (":" in text and _ID_AND_TOKEN.may_match_text(text))


def _has_secret(token: str) -> bool:
    """Ids of responses and calls are random too, but shorter than keys."""
    if has_api_key(token):
        return True
    if len(token) < _SHORTEST_RANDOM_RUN or longest_run(token) < _SHORTEST_RANDOM_RUN:
        return False
    return longest_run(_hex_id.sub("", token)) >= _SHORTEST_RANDOM_RUN


def _is_slug(text: str) -> bool:
    return text.count("-") + text.count("_") >= _SLUG_JOINTS and _slug.search(text) is not None


def _replace_uuids(text: str, by: str) -> str:
    return text if len(text) < UUID_LENGTH else _uuid.sub(by, text)


def _has_long_number(text: str) -> bool:
    if longest_number(text) < _LONG_NUMBER_DIGITS:
        return False
    without_ids = _hex_id.sub(_unless_iban, _replace_uuids(text, "_"))
    return longest_number(_date.sub("_", without_ids)) >= _LONG_NUMBER_DIGITS


def _unless_iban(found: re.Match[str]) -> str:
    """`DE89370400440532013000` is valid hex too."""
    return found[0] if found[0][2:].isdecimal() else "_"


def passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdecimal()]
    doubled = [digit * 2 - 9 if digit > 4 else digit * 2 for digit in digits[1::2]]
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0
