"""Notes why a span failed, for the console. No rule reads it, and none of it is content."""

from collections.abc import Callable
from typing import final

from spanwarden.audit.summaries import SpanSummary
from spanwarden.conventions import keys
from spanwarden.conventions.names import is_error_text
from spanwarden.otlp.wire.batch import Batch, Node


@final
class CauseReader:
    """Reads the failed spans of one request. `reduce` gives the words of the template that a text matches."""

    def __init__(self, batch: Batch, reduce: Callable[[str], str]) -> None:
        self._batch = batch
        self._reduce = reduce

    def read(self, node: Node, span: SpanSummary) -> None:
        exception = node
        for part in node.parts:
            if part.name == keys.EXCEPTION_EVENT:
                exception = part
        kind = self._text(exception, keys.EXCEPTION_TYPE)
        if kind != "" and not is_error_text(kind, span.names.origin.library):
            span.own_rare().exception_type = kind
        cause = self._reduce(self._text(exception, keys.EXCEPTION_MESSAGE)) or self._reduce(
            node.status_message
        )
        if cause != "":
            span.own_rare().error_cause = cause

    def _text(self, node: Node, key: str) -> str:
        row = self._batch.find(node, key)
        return self._batch.text(row) if row >= 0 else ""
