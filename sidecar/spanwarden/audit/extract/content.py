"""Inspects a record's content for the audit. Only yes-or-no answers and counts come back."""

from typing import Final

from mypy_extensions import i64

from spanwarden.audit.extract import results
from spanwarden.conventions import catalogue
from spanwarden.conventions.classes import COUNTED_CLASSES
from spanwarden.otlp.wire import values
from spanwarden.otlp.wire.batch import Batch, Node
from spanwarden.otlp.wire.keys import Key
from spanwarden.otlp.wire.primitives import read_extent

_MESSAGES: Final = [COUNTED_CLASSES.index(name) for name in ("input_messages", "output_messages")]
# What a capture switch governs. Tool definitions and error texts have no switch.
_CAPTURED: Final = _MESSAGES + [
    COUNTED_CLASSES.index(name) for name in ("system_instructions", "tool_arguments", "tool_results")
]
# With capture off, libraries still send the outline of the messages, or a word in their place.
_OUTLINE_KEYS: Final = frozenset(
    ["role", "type", "id", "name", "index", "finish_reason", "tool_call_id", "mime_type", "modality"]
)
PLACEHOLDERS: Final = frozenset(["", "__REDACTED__", "<elided>", "[REDACTED]", "[withheld]"])

# No outline of messages is longer, so a longer value is not parsed.
_MAX_OUTLINE_BYTES: Final = 256 * 1024
_INPUT: Final[i64] = COUNTED_CLASSES.index("input_messages")


def has_messages(batch: Batch, node: Node, names_model: bool) -> bool:
    """Unless the span `names_model`, a key must be one for a model's input, or hold a list of its answers."""
    for row in range(node.first, node.last):
        key = batch.key(row)
        if key.treatment != catalogue.CONTENT:
            continue
        if key.content in _MESSAGES and (names_model or key.content == _INPUT or _is_list(batch, row)):
            return True
        if names_model and key.traits & catalogue.BY_OPERATION:
            return True
    return False


def _is_list(batch: Batch, row: i64) -> bool:
    if batch.kind(row) != values.STRING:
        return batch.kind(row) == values.ARRAY
    start, end = batch.value_extent(row)
    start, end = read_extent(batch.data, start + 1, end)
    return batch.data.startswith(b"[", start, end)


def stays_genai(batch: Batch, node: Node) -> bool:
    """Whether a key that redaction keeps makes the record a GenAI record."""
    for row in range(node.first, node.last):
        key = batch.key(row)
        if key.traits & catalogue.GENAI and key.treatment <= catalogue.CODE:
            return True
    return False


def has_captured_content(batch: Batch, node: Node) -> bool:
    """Whether a GenAI record holds anything that its library's capture switch would have kept out."""
    for row in range(node.first, node.last):
        if _is_captured(batch.key(row), node) and _holds_something(batch, row):
            return True
    if node.body >= 0 and batch.kind(node.body) == values.MAP and _holds_something(batch, node.body):
        return True
    return any(has_captured_content(batch, part) for part in node.parts)


def _holds_something(batch: Batch, row: i64) -> bool:
    start, end = batch.value_extent(row)
    return end - start > _MAX_OUTLINE_BYTES or says_something(batch.value(row))


def _is_captured(key: Key, node: Node) -> bool:
    if key.treatment not in (catalogue.CONTENT, catalogue.RECORD_CONTENT):
        return False
    if key.traits & catalogue.BY_EVENT:
        return node.name in catalogue.CLASS_BY_EVENT
    captured = key.content in _CAPTURED or key.traits & catalogue.BY_OPERATION != 0
    return captured and key.name.rpartition(".")[2] not in _OUTLINE_KEYS


def says_something(value: object) -> bool:
    """Whether a value is more than the outline or placeholder that libraries send with capture off."""
    pending = [results.parse(value)]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending.extend([item[key] for key in item if key not in _OUTLINE_KEYS])
        elif isinstance(item, list):
            pending.extend(item)
        elif item is not None and item not in PLACEHOLDERS:
            return True
    return False
