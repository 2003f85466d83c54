"""Tells names from free text, and recognises the names of GenAI libraries and events."""

import re
from typing import Final

from spanwarden.conventions.dialect import expand, gather

OTHER: Final = "_OTHER"

NAMESPACES: Final = tuple(expand(gather("namespaces")))
LIBRARIES: Final = tuple(gather("libraries"))
LIBRARY_WORDS: Final = frozenset(gather("library_words"))
SCOPES: Final = frozenset(gather("scopes"))

# Longer than any name that a library builds, and short enough to bound the patterns' work.
MAX_NAME_LENGTH: Final = 256
# Verdicts are remembered for this many names; then the memory starts afresh.
_MAX_REMEMBERED: Final = 1 << 14

# These patterns keep to the syntax that Python and Go share, as the Collector's processors use them too.
_PART: Final = r"[A-Za-z0-9_$<>/-]+"
_WORD: Final = rf"{_PART}(?:(?:\.|::?|#){_PART})*(?:\(\))?"
WORDS: Final = rf"{_WORD}(?: {_WORD}){{0,2}}"
NOT_WORDS: Final = r"://|(?:^| )(?:[0-9]-?){9,}(?: |$)"
"""A URL, or a number long enough to be a card or phone number."""
_PLACEHOLDER: Final = r"\{(?:[A-Za-z_*][\w.\[\]]*)?=?(?:![rsa])?(?::[\w<>^.,%]*)?\}"
TEMPLATE: Final = rf"[^{{}}\n]*(?:{_PLACEHOLDER}[^{{}}\n]*)+"
PHRASE: Final = r".* [a-z].*"
"""An error message that is short enough to be a name. `Not Found` is a type, and `card declined` is not."""
DIALECT_NAMES: Final = "|".join(gather("span_names"))
CONTENT_NAMES: Final = "|".join(gather("content_names"))
IN_PACKAGE: Final = r".*[/\\](?:site-packages|dist-packages|node_modules)[/\\]((?:@[^/\\]+[/\\])?[^/\\]+)"
"""Finds the installed package in the path of a source file."""

_in_package: Final = re.compile(IN_PACKAGE)
_words: Final = re.compile(WORDS)
_phrase: Final = re.compile(PHRASE)
_not_words: Final = re.compile(NOT_WORDS)
_fixed_name: Final = re.compile(f"{TEMPLATE}|{DIALECT_NAMES}", re.ASCII)
_content_name: Final = re.compile(CONTENT_NAMES)
_name_words: Final = re.compile(r"[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z0-9]+")

_free_text: Final[dict[str, bool]] = {}
_genai: Final[dict[str, bool]] = {}
_genai_files: Final[dict[str, bool]] = {}


def is_free_text(name: str) -> bool:
    """Whether a span name, event name or label may hold content."""
    if len(name) > MAX_NAME_LENGTH:
        return True
    known = _free_text.get(name)
    return _remember(_free_text, name, not _is_name(name)) if known is None else known


def is_error_text(error_type: str) -> bool:
    """Whether an error's type may hold content. Some libraries put the error's message there."""
    return is_free_text(error_type) or (" " in error_type and _phrase.fullmatch(error_type) is not None)


def _is_name(name: str) -> bool:
    if _content_name.fullmatch(name):
        return False
    if _words.fullmatch(name):
        return not _not_words.search(name)
    return not name or _fixed_name.fullmatch(name) is not None


def is_genai_name(name: str) -> bool:
    """Whether the name of a scope, logger or event is in a GenAI namespace or holds a library's name."""
    name = name[:MAX_NAME_LENGTH]
    known = _genai.get(name)
    return _remember(_genai, name, _names_library(name)) if known is None else known


def is_genai_file(path: str) -> bool:
    """Whether a source file is a GenAI library's. Some libraries log through the app's root logger."""
    path = path[-MAX_NAME_LENGTH:]
    known = _genai_files.get(path)
    if known is not None:
        return known
    package = _in_package.match(path)
    return _remember(_genai_files, path, package is not None and _names_library(package[1]))


def _names_library(name: str) -> bool:
    if name.startswith(NAMESPACES) or name in SCOPES:
        return True
    words: list[str] = [word.lower() for word in _name_words.findall(name)]
    pairs = [words[at - 1] + words[at] for at in range(1, len(words))]
    squashed = "".join(words)
    return not LIBRARY_WORDS.isdisjoint(words + pairs) or any(library in squashed for library in LIBRARIES)


def _remember(verdicts: dict[str, bool], name: str, verdict: bool) -> bool:
    if len(verdicts) >= _MAX_REMEMBERED:
        verdicts.clear()
    verdicts[name] = verdict
    return verdict
