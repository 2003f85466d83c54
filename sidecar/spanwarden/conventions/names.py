"""Tells names from free text, and recognises the names of GenAI libraries and events."""

import re
from typing import Final

from spanwarden.conventions import facts, shapes
from spanwarden.conventions.catalogue import IDENTIFIER, LABEL, MAX_NAME_LENGTH, NAME, NAMESPACES
from spanwarden.conventions.dialect import gather
from spanwarden.conventions.key_words import split_words
from spanwarden.otlp.wire.keys import Key

OTHER: Final = "_OTHER"
WITHHELD_TEXT: Final = "[withheld]"

LIBRARIES: Final = tuple(gather("libraries"))
LIBRARY_WORDS: Final = frozenset(gather("library_words"))
SCOPES: Final = frozenset(gather("scopes"))

# Verdicts are remembered for this many names; then the memory starts afresh.
_MAX_REMEMBERED: Final = 1 << 14

_PART: Final = r"[A-Za-z0-9_$<>/-]+"
_WORD: Final = rf"[*@]?{_PART}(?:(?:\.|::?|#){_PART})*(?:\(\))?"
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
_template: Final = re.compile(TEMPLATE, re.ASCII)
_dialect_name: Final = re.compile(DIALECT_NAMES, re.ASCII)
_not_one_word: Final = re.compile(r"[\x00- ?@]")
_content_name: Final = re.compile(CONTENT_NAMES)
# A template's fixed words were written by a programmer. These show that values have been filled in.
_filled_in: Final = re.compile(r"://|\?\S*=|[0-9]{5}|\S@\S")
_first_person: Final = re.compile(r"\b(?:I|[Mm]y|me|[Pp]lease) ")
_python_class: Final = re.compile(r"<class '[\w.]+'>")
_class_or_code: Final = re.compile(
    r"-?[0-9]{1,5}|_?[A-Z]+(?:_[A-Z0-9]+)*|[a-z]+(?:_[a-z]+)+|\*?(?:\w+[.:]+)*[A-Z]\w*(?:Error|Exception)|Error|Exception"
)
_MESSAGE_IN_ERROR_TYPE: Final = tuple(gather("message_in_error_type"))

_free_text: Final[dict[str, bool]] = {}
_prose: Final[dict[str, bool]] = {}
_phrase_prose: Final[dict[str, bool]] = {}
_genai: Final[dict[str, bool]] = {}
_genai_files: Final[dict[str, bool]] = {}


def is_free_text(name: str) -> bool:
    """Whether a span name, event name or label may hold content."""
    if len(name) > MAX_NAME_LENGTH:
        return True
    known = _free_text.get(name)
    return _remember(_free_text, name, not _is_name(name)) if known is None else known


def is_error_text(error_type: str, library: str = "") -> bool:
    """Whether an error's type may hold content. Some libraries put the error's message there."""
    if library.startswith(_MESSAGE_IN_ERROR_TYPE):
        return len(error_type) > MAX_NAME_LENGTH or not _class_or_code.fullmatch(error_type)
    if is_free_text(error_type):
        return len(error_type) > MAX_NAME_LENGTH or not _python_class.fullmatch(error_type)
    return " " in error_type and _phrase.fullmatch(error_type) is not None


def safe_value(key: Key, text: str) -> str:
    """The value of a kept key; if that is prose, its stand-in. Names and ids are held to more."""
    if not key.traits & NAME:
        prose = not key.name.endswith("description") and shapes.is_sentence(text)
    elif len(text) <= shapes.MAX_TOKEN_LENGTH and text.isascii() and not _not_one_word.search(text):
        prose = key.treatment == LABEL and is_free_text(text)
    elif key.traits & IDENTIFIER:
        prose = len(text) > MAX_NAME_LENGTH * 4 or len(text.split()) > 1 or _is_unsafe_id(text)
    else:
        # MLflow writes strings as JSON text.
        prose = _is_prose(text.strip('"'), key.fact == facts.TOOL)
    return shapes.stand_in(text) if prose and text != WITHHELD_TEXT else text


def safe_scope(name: str) -> str:
    """The name of a scope or a logger; if that is prose, its stand-in."""
    return shapes.stand_in(name) if (" " in name or "@" in name) and _is_prose(name, True) else name


def is_short_value(text: str) -> bool:
    """Whether an unknown key's value can stay on a resource, a scope or a metric."""
    if text.startswith("/") and len(text) <= MAX_NAME_LENGTH:
        return all(map(shapes.is_plain_segment, text.split("/")))
    return not _is_prose(text, False)


def _is_unsafe_id(text: str) -> bool:
    """An id may be long and hold any sign, but no query, address or sentence without spaces."""
    return "?" in text or shapes.has_personal_data(text) or (not text.isascii() and _is_prose(text, False))


def _is_prose(text: str, may_be_phrase: bool) -> bool:
    verdicts = _phrase_prose if may_be_phrase else _prose
    known = verdicts.get(text) if len(text) <= MAX_NAME_LENGTH else True
    return _remember(verdicts, text, shapes.is_prose(text, may_be_phrase)) if known is None else known


def _is_name(name: str) -> bool:
    if not name or name in shapes.CONSTANT_NAMES:
        return True
    if _content_name.fullmatch(name) or not all(map(_is_plain_word, name.split())):
        return False
    if _words.fullmatch(name):
        return not _not_words.search(name) and (" " not in name or not shapes.is_conversational(name.split()))
    if _dialect_name.fullmatch(name):
        return True
    return _template.fullmatch(name) is not None and not (
        _filled_in.search(name) or _first_person.search(name)
    )


def _is_plain_word(word: str) -> bool:
    """False for a path with a secret or with data in it, and for an API key."""
    if "/" in word and "{" not in word:
        return all(map(shapes.is_plain_segment, word.lstrip("@").split("/")))
    return not shapes.has_api_key(word)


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
    words = split_words(name)
    pairs = [words[at - 1] + words[at] for at in range(1, len(words))]
    squashed = "".join(words)
    return not LIBRARY_WORDS.isdisjoint(words + pairs) or any(library in squashed for library in LIBRARIES)


def _remember(verdicts: dict[str, bool], name: str, verdict: bool) -> bool:
    if len(verdicts) >= _MAX_REMEMBERED:
        verdicts.clear()
    verdicts[name] = verdict
    return verdict
