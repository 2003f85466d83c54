"""Decides from a few bytes whether a tool's result may report a failure. Most results are never parsed."""

import re
from typing import Final

from mypy_extensions import i64

from spanwarden.audit import traits
from spanwarden.audit.extract import results
from spanwarden.audit.extract.words import has_word, word, word_at
from spanwarden.audit.settings import ToolFailure
from spanwarden.conventions import catalogue
from spanwarden.conventions.dialect import gather
from spanwarden.otlp.wire import values
from spanwarden.otlp.wire.batch import Batch, Node
from spanwarden.otlp.wire.primitives import read_extent
from spanwarden.otlp.wire.search import find

ERROR_SHAPED: Final[i64] = -1
"""In place of a trait: the result looks like an error, which is not certain enough to fail its span."""

_FAILED_RESULTS: Final = tuple([start.encode() for start in gather("failed_results")])
_FAILED_HEADS: Final[list[i64]] = [word(start) for start in _FAILED_RESULTS]
# The Python MCP SDK prints `is_error` among a result's last fields.
_TAIL_BYTES: Final = 40
# An error says what it is within this many bytes, even inside LangChain's wrappers.
_HEAD_BYTES: Final = 192
_UNDERSCORE_ERR: Final[i64] = word(b"_err")
_ERRO: Final[i64] = word(b"erro")
_FAIL: Final[i64] = word(b"fail")
_FALS: Final[i64] = word(b"fals")
_EXCE: Final[i64] = word(b"exce")
_TRAC: Final[i64] = word(b"trac")

# Set in a text, or in a map's own encoding.
_is_error_set: Final = re.compile(rb"is(?:E|_e)rror(?:[\\\"' ]{0,20}[:=]\s{0,8}[Tt]rue|\x12\x02\x10\x01)")
_error_word: Final = re.compile(
    rb"error(?!s?\W{1,8}(?:false|null|none))|fail(?:ed|ure)|exception|traceback", re.IGNORECASE
)
_denied_success: Final = re.compile(rb"(?:success|ok)\W{1,8}false", re.IGNORECASE)
_DENIAL_BYTES: Final = 16


def hidden_failure(batch: Batch, node: Node, failures: list[ToolFailure]) -> i64:
    """The trait for a failure that a tool's result reports, or `ERROR_SHAPED`, or 0."""
    found: i64 = 0
    for row in range(node.first, node.last):
        if found <= 0 and batch.key(row).traits & catalogue.RESULT:
            found = _failure_in(batch, row, failures) or found
    for part in node.parts:
        # On a tool span, an input event holds the arguments.
        is_result = (
            part.traits & catalogue.RESULT and catalogue.CLASS_BY_EVENT.get(part.name) != "input_messages"
        )
        if found <= 0 and is_result:
            found = hidden_failure(batch, part, failures) or found
    return found


def _failure_in(batch: Batch, row: i64, failures: list[ToolFailure]) -> i64:
    data = batch.data
    start, end = batch.value_extent(row)
    is_text = batch.kind(row) in (values.STRING, values.BYTES)
    if is_text:
        start, end = read_extent(data, start + 1, end)
        if _starts_like_failed(data, start, end):
            return traits.IS_ERROR_RESULT
    says_is_error = _sets_is_error(data, start, end)
    shaped = _starts_like_error(data, start, end) or (not is_text and _is_short(start, end))
    if not (says_is_error or shaped or failures):
        return 0
    if is_text:
        result = results.from_text(data, start, end)
    else:
        result = batch.value(row) if end - start <= results.MAX_JSON_LENGTH else None
    if says_is_error and results.says_is_error(result):
        return traits.IS_ERROR_RESULT
    if failures and results.matches_failure(result, failures):
        return traits.FAILURE_RESULT
    return ERROR_SHAPED if shaped and results.looks_like_error(result) else 0


def _starts_like_failed(data: bytes, start: i64, end: i64) -> bool:
    if end - start >= 4:
        head = word_at(data, start)
        for known in _FAILED_HEADS:
            if head == known:
                return data.startswith(_FAILED_RESULTS, start, end)
    return False


def _is_short(start: i64, end: i64) -> bool:
    return end - start <= _HEAD_BYTES


def _sets_is_error(data: bytes, start: i64, end: i64) -> bool:
    mentioned = find(data, b"Error", start, end) >= 0
    if not mentioned and not has_word(data, max(start, end - _TAIL_BYTES), end, _UNDERSCORE_ERR):
        return False
    return _is_error_set.search(data, start, end) is not None


def _starts_like_error(data: bytes, start: i64, end: i64) -> bool:
    for at in range(start, min(end, start + _HEAD_BYTES) - 3):
        letters = word_at(data, at)
        if letters == _FALS:
            if _denied_success.search(data, max(start, at - _DENIAL_BYTES), min(end, at + 5)):
                return True
        elif letters in (_ERRO, _FAIL, _EXCE, _TRAC) and _error_word.match(data, at, end):
            return True
    return False
