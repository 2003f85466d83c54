"""Finds the secrets in a text that otherwise passes, such as a trusted service's log line."""

import re
from typing import Final

from spanwarden.conventions.shapes import KEY_PREFIX, KEY_STARTS, SECRET_TOKEN
from spanwarden.redaction.detect.kinds import KINDS
from spanwarden.redaction.long_text import substitute
from spanwarden.redaction.sieve import Sieve
from spanwarden.redaction.urls import MASK, mask_url_secrets, mask_value, may_have_url_secret

_HEADER: Final = r"authorization|cookie"
_SCHEME: Final = r"(?:bearer|basic|digest|token|apikey|bot)"
_WORD: Final = (
    r"(?:api|access|secret|private|subscription|license|signing)[-_]?key|secret|pass(?:word|wd|phrase)"
)
_NAME: Final = rf"{_WORD}|[-_]pwd|(?:[-_]|access|auth|refresh|session)token|\btoken(?=[\"'=])|credentials?"
# Placeholders of statements, the words for no value, and the start of a nested value.
_NO_SECRET: Final = r"(?![?%$:{\[(<]|(?:none|null|true|false)\b)"
_QUOTE: Final = r"""\\*+["']"""
# As in `"name": "`, `name='` and `(b'name', b'`.
_TO_QUOTED_VALUE: Final = rf"(?:(?:{_QUOTE})? ?[:=]>? ?|{_QUOTE}, ?(?=b?{_QUOTE}[^\"']*+{_QUOTE}[)\]]))\[?b?"
# In `{"text": "Enter your password:", "role": "user"}` the quote after the name ends a string.
_NOT_JSON: Final = r"""(?!(?:\s|\\++n)*+(?:[,:](?:\s|\\++n)*+\\*+"|[}\]]++(?:[,\s"\\]|$)))"""

_marker: Final = re.compile(rf"\[(?:{'|'.join(KINDS)}|masked|withheld)\]")
_masked: Final = re.compile(rf"\[*{MASK}\]*|\S*…")
# It begins with a class of characters, to which `re` can skip.
_url: Final = re.compile(r"""[:/?&](?:(?<=:)//|(?<=[A-Z]{3} /)|(?<=[?&])(?=[\w.-]{1,64}=))[^\s"'<>\\]*+""")
_token: Final = Sieve(KEY_STARTS, [SECRET_TOKEN], re.ASCII)
_WORD_STARTS: Final = (
    "api[-_k]|access[-_k]|secret|private[-_k]|subscription[-_k]|license[-_k]|signing[-_k]|pass[wp]"
)
_named: Final = Sieve(
    rf"""{_HEADER}|{_WORD_STARTS}|[-_]pwd|[-_]token\W|accesst|autht|refresht|sessiont|token["'=]|credential"""
    r"|--[\w-]|bearer ",
    [
        rf"""((?:{_HEADER}|{_NAME}){_TO_QUOTED_VALUE}\\*+"){_NOT_JSON}(?:[^"\\\n]|\\(?!\\*+"))++""",
        rf"""((?:{_HEADER}|{_NAME}){_TO_QUOTED_VALUE}\\*+')(?:(?!\\*+"[,}}\]])(?:[^'\\\n]|\\(?!\\*+')))++""",
        r"""(cookie[:=] ?\[?)[\w.-]++=[^\s"'\\;\]]*+(?:; ?[^\s"'\\;\]]++)*+""",
        rf"""(authorization[:=] ?\[?(?:{_SCHEME} )?+)(?!b?["'])[^\s"'\\,\]}}]++""",
        rf"""((?:{_NAME})(?:=|: ?)){_NO_SECRET}(?!b?["'])[^\s"'\\&,;)\]}}]++""",
        rf"""((?<![\w-])--[\w-]{{0,32}}?(?:{_NAME})(?: |["'], ?["'])["']?)(?!-)[^\s"'\\]++""",
        r"(\bbearer )(?=[a-z]*+[0-9._~+/=-])[\w.~+/=-]{8,}+",
    ],
    re.IGNORECASE,
)

# People paste and type more kinds of secret into a prompt than programs put in a log line.
_MORE_PREFIXES: Final = (
    r"ya29\.|SG\.|hvs\.|shpat_|shpss_|shpca_|do[por]_v1_|lsv2_|r8_|pcsk_|glsa_|glc_|lin_api_|ntn_|sbp_"
    r"|dckr_pat_|pypi-|tvly-|nvapi-|xapp-|GOCSPX-"
)
_PRIVATE_KEY: Final = r"-----BEGIN [A-Z ]{0,24}PRIVATE KEY"
_pasted: Final = Sieve(
    f"{KEY_STARTS}|{_MORE_PREFIXES}|-----BEGIN",
    [
        rf"(){SECRET_TOKEN}",
        rf"()(?<![A-Za-z0-9])(?:{_MORE_PREFIXES})(?=[\w.-]{{0,64}}[0-9])[\w-]{{16,}}+(?:\.[\w-]{{16,}}+)*+",
        rf"(){_PRIVATE_KEY}[A-Z ]*+-----(?:[\w\s+/=:,\\]++|-(?!----))*+(?:-----END [A-Z ]*+-----)?",
    ],
    re.ASCII,
)
_said: Final = Sieve(
    _WORD_STARTS,
    [rf"""((?:{_WORD}) is:? ["']?)(?=[a-z-]*+[0-9@#$%&*_])[^\s"'\\,]{{4,}}(?<!\.)"""],
    re.ASCII | re.IGNORECASE,
)

SECRET_WORDS: Final = rf"{_WORD}|pwd|token|credentials?|{_HEADER}"
SIGN_OF_SECRET: Final = (
    rf"""(?i:(?:{SECRET_WORDS})(?:[\\"']* ?[:=] ?[^ {{]| is)|--[\w-]*(?:{SECRET_WORDS})|bearer )"""
    rf"|{_PRIVATE_KEY}"
    rf"|(?:^|[^A-Za-z0-9]|\\[nrt]|\\u\w{{4}})(?:(?:{KEY_PREFIX}|{_MORE_PREFIXES})[\w-]{{16}}|A[KS]IA|AIza|eyJ)"
)
"""An RE2 pattern that matches wherever `find_secrets` may find one, in JSON too, however deeply nested."""


def find_secrets(text: str) -> list[tuple[int, int]]:
    """The extents of API keys, private keys and values that are named as secrets, but not yet masked."""
    # In JSON that was cut short, and so cannot be parsed, a key may follow an escaped line break.
    text = text.replace("\\n", " \n")
    return [
        (found.end(1), found.end())
        for found in _pasted.find(text) + _said.find(text) + _named.find(text)
        if not _is_marker(found) and not _masked.fullmatch(text, found.end(1), found.end())
    ]


def mask_secrets(text: str) -> str:
    """Masks credential headers, secrets in URLs and in options, and well-known API keys."""
    if ("/" in text or "=" in text) and may_have_url_secret(text):
        text = substitute(_url, _mask_url, text)
    return _token.substitute(_mask_token, _named.substitute(_mask_named, text))


def _mask_token(_found: re.Match[str]) -> str:
    return MASK


def _mask_named(found: re.Match[str]) -> str:
    return found[0] if _is_marker(found) else mask_value(found)


def _is_marker(found: re.Match[str]) -> bool:
    """Whether `detect` or `mask` has been at the value. A pattern may take its bracket for a list's."""
    start = found.end(1)
    return _marker.match(found.string, start - 1 if found[1].endswith("[") else start) is not None


def _mask_url(found: re.Match[str]) -> str:
    return mask_url_secrets(found[0])
