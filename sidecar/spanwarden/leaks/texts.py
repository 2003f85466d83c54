"""Picks the texts that the leak detector compares out of a request."""

from collections.abc import Iterator
from typing import Final, final
from urllib.parse import unquote_plus

from spanwarden.conventions import catalogue, facts
from spanwarden.conventions.catalogue import BY_EVENT, CLASS_BY_EVENT, GENAI
from spanwarden.conventions.classes import COUNTED_CLASSES, MIXED
from spanwarden.conventions.identity import Identity, is_genai_record
from spanwarden.conventions.names import is_free_text, is_genai_name
from spanwarden.conventions.shown import shown_key
from spanwarden.otlp.signals import LOGS, METRICS, TRACES
from spanwarden.otlp.wire.batch import Batch, Node
from spanwarden.otlp.wire.keys import HAS_TEXT, Key
from spanwarden.redaction.statements import mask_graphql, mask_statement
from spanwarden.redaction.urls import mask_query, mask_url

_SAID: Final = ("input_messages", "output_messages", "tool_arguments", "tool_results", "retrieval", "memory")
_CONTENT_CLASSES: Final = frozenset([COUNTED_CLASSES.index(name) for name in (*_SAID, MIXED)])
_TOOL_DEFINITIONS: Final = COUNTED_CLASSES.index("tool_definitions")
# Of a longer text only the two ends are read. A conversation's newest turn stands at its end.
_MAX_LENGTH: Final = 32 * 1024


@final
class Record:
    """A span, log record, metric, resource or scope, with the service that it came from."""

    def __init__(self, batch: Batch, identity: Identity, service: str, node: Node, genai: bool) -> None:
        self.service = service
        self._batch = batch
        self._identity = identity
        self._node = node
        self._genai = genai

    def trace_id(self) -> str:
        trace_id = self._batch.trace_id(self._node)
        return trace_id.hex() if any(trace_id) else ""

    def content(self) -> Iterator[str]:
        """Users' messages, answers, tools' arguments and results, and retrieved text."""
        for node, row in _rows(self._node):
            if self._is_content(node, self._batch.key(row)):
                # Logfire repeats a span's name as its message.
                yield from [text for text in _strings(self._batch.value(row)) if text != node.name]

    def public(self) -> Iterator[str]:
        """The names and descriptions of agents and tools, which prompts quote and which may pass."""
        for _, row in _rows(self._node):
            if _is_public(self._batch.key(row)):
                yield from _strings(self._batch.value(row))

    def forwarded(self) -> Iterator[tuple[str, str]]:
        """Of a redacted record, the keys and texts that are not meant to hold content."""
        batch, record = self._batch, self._node
        if batch.signal is not METRICS:
            if "{" not in record.name or is_free_text(record.name):  # A template's words are no content.
                yield "span.name" if batch.signal is TRACES else "event.name", record.name
            yield "status.message", record.status_message
            for event in record.parts:
                yield "event.name", event.name
        for node, row in _rows(record):
            key = batch.key(row)
            if not (self._is_content(node, key) or _is_public(key)):
                text = '"'.join(_strings(batch.value(row)))
                if not self._is_masked(node, key, text):
                    yield shown_key(key), unquote_plus(text) if "%" in text or "+" in text else text

    def _is_content(self, node: Node, key: Key) -> bool:
        if key.traits & BY_EVENT:
            self._identity.read(node)
            return CLASS_BY_EVENT.get(node.name or self._identity.text(facts.EVENT), "") != ""
        if key.treatment == catalogue.RECORD_CONTENT:
            return self._genai and COUNTED_CLASSES[key.content] in _SAID
        return (
            key.treatment == catalogue.CONTENT and key.traits & GENAI != 0 and key.content in _CONTENT_CLASSES
        )

    def _is_masked(self, node: Node, key: Key, text: str) -> bool:
        """A tool's argument or result may well quote a URL, a statement or a frame that is safe."""
        if key.treatment == catalogue.STACK_TRACE:
            return True  # Unrelated traces share a library's lines, and the message is checked by itself.
        if key.treatment == catalogue.STATEMENT:
            self._identity.read(node)
            return mask_statement(text, self._identity.text(facts.DATABASE)) == text
        if key.treatment == catalogue.GRAPHQL:
            return mask_graphql(text) == text
        if key.treatment == catalogue.URL_QUERY:
            return mask_query(text) == text
        return key.treatment == catalogue.URL and mask_url(text) == text


def records(batch: Batch) -> list[Record]:
    found: list[Record] = []
    identity = Identity(batch)
    for section in batch.sections:
        identity.read(section.resource)
        service = identity.service()
        for node in (section.resource, section.scope):
            found.append(Record(batch, identity, service, node, False))
        of_genai = is_genai_name(section.scope.name)
        for node in section.records:
            genai = of_genai or is_genai_record(batch, node, batch.signal is LOGS)
            found.append(Record(batch, identity, service, node, genai))
    return found


def text_keys(batch: Batch) -> set[tuple[str, str]]:
    """The services and keys under which a request has text that is not known content. It is quick."""
    found: set[tuple[str, str]] = set()
    identity = Identity(batch)
    for section in batch.sections:
        names = {"log.body" if batch.signal is LOGS else "span.name"}
        for node in section.records:
            if node.traits & HAS_TEXT:
                for row in range(node.first, node.last):
                    if not batch.is_one_word(row) and batch.key(row).treatment < catalogue.RECORD_CONTENT:
                        names.add(batch.key(row).family)
        identity.read(section.resource)
        service = identity.service()
        found.update([(service, name) for name in names])
    return found


def _is_public(key: Key) -> bool:
    described = (
        key.treatment == catalogue.METADATA and key.traits & GENAI and key.name.endswith(".description")
    )
    named = key.traits & catalogue.NAME and not key.traits & catalogue.IDENTIFIER
    return bool(named) or key.content == _TOOL_DEFINITIONS or bool(described)


def _rows(node: Node) -> Iterator[tuple[Node, int]]:
    for row in range(node.first, node.last):
        yield node, row
    if node.body >= 0:
        yield node, node.body
    for part in node.parts:
        yield from _rows(part)


def _strings(value: object) -> list[str]:
    if isinstance(value, bytes):
        value = value.decode("utf-8", "replace")
    if isinstance(value, str):
        half = _MAX_LENGTH // 2
        return [value] if len(value) <= _MAX_LENGTH else [value[:half], value[-half:]]
    items = list(value.values()) if isinstance(value, dict) else value
    return [text for item in items for text in _strings(item)] if isinstance(items, list) else []
