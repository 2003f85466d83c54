"""Recognises text that an allowlist entry's `mask` or `max_length` has yet to be applied to."""

import re

from spanwarden.collector.ottl import CLASS_OR_ESCAPE, either
from spanwarden.redaction.policy import Allow

_MAX_REPEAT = 1000  # Go's limit.
# The pattern for a length grows with it. Longer text is taken to be over any limit.
_MAX_LENGTH = 1_000_000

_ESCAPE = r"\\+(?:[nrt]|u[0-9a-fA-F]{4})"
# A mask sees each string of a JSON text alone and without its escapes, but OTTL sees the text as it is.
_IN_JSON = {
    "^": '(?:^|")',
    r"\A": r'(?:\A|")',
    "$": r'(?:$|\\*")',
    r"\z": r'(?:\z|\\*")',
    r"\b": rf"(?:\b|{_ESCAPE})",
    r"\s": r"(?:\s|\\+[nrt])",
    "/": r"(?:\\*/)",
}
_TOKEN = re.compile(rf"\\Q.*?(?:\\E|$)|\\[pPx]\{{[^}}]*\}}|{CLASS_OR_ESCAPE}|.", re.DOTALL)


def over_limits(entry: Allow) -> str:
    """The pattern for a whole value."""
    patterns = [f".*(?-s:{_TOKEN.sub(_in_json, mask)}).*" for mask in entry.mask]
    if entry.max_length is not None:
        repeats, rest = divmod(min(entry.max_length, _MAX_LENGTH), _MAX_REPEAT)
        patterns.append(f".{{{_MAX_REPEAT}}}" * repeats + f".{{{rest}}}.+")
    return either(patterns)


def _in_json(match: re.Match[str]) -> str:
    token = match[0]
    if not token.isascii() or token.startswith((r"\p", r"\x{")):
        return rf"(?:{token}|(?:\\+u[0-9a-fA-F]{{4}}){{1,2}})"
    return _IN_JSON.get(token, token)
