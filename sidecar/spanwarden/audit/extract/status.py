"""Reads whether a span failed, paused or timed out.

Where only an error's text shows it, the span gets a hint, so that an audit of the redacted span agrees.
"""

import re
from typing import Final

from mypy_extensions import i64

from spanwarden.audit import flags, traits
from spanwarden.audit.extract import hints
from spanwarden.audit.summaries import SpanSummary
from spanwarden.conventions import facts, keys
from spanwarden.conventions.dialect import gather
from spanwarden.conventions.identity import Identity
from spanwarden.conventions.names import OTHER, is_error_text
from spanwarden.otlp.wire import values
from spanwarden.otlp.wire.amendments import Amendments
from spanwarden.otlp.wire.batch import STATUS_ERROR, Batch, Node

_FAILS_BY_EVENT: Final = frozenset(gather("fails_by_event"))
_PAUSES: Final = frozenset(gather("pauses"))
# Also HTTP's two statuses for it, and MCP's error code.
_TIMEOUT: Final = re.compile(r"time[d _-]*out|deadline|^(?:408|504|-32001)$", re.IGNORECASE)
# An error's kind stands at the start of its text.
_HEAD: Final = 200


def may_have_failed(identity: Identity, node: Node) -> bool:
    if node.status_code == STATUS_ERROR or identity.has(facts.ERROR_TYPE):
        return True
    return len(node.parts) > 0 and identity.dialect() in _FAILS_BY_EVENT


def read_failure(
    batch: Batch, identity: Identity, node: Node, span: SpanSummary, amendments: Amendments
) -> None:
    """Sets the traits and the error type of a span for which `may_have_failed` is true."""
    error_type = _error_type(batch, identity.row(facts.ERROR_TYPE))
    exceptions = [part for part in node.parts if part.name == keys.EXCEPTION_EVENT]
    by_event = len(exceptions) > 0 and identity.dialect() in _FAILS_BY_EVENT
    if span.has(traits.PAUSED) or not (node.status_code == STATUS_ERROR or error_type != "" or by_event):
        return
    texts = [error_type, node.status_message]
    if exceptions:
        texts += [
            _text(batch, exceptions[-1], keys.EXCEPTION_TYPE),
            _text(batch, exceptions[-1], keys.EXCEPTION_MESSAGE),
        ]
    if any(_first_name(text) in _PAUSES for text in texts):
        span.traits |= traits.PAUSED
        hints.write_trait(amendments, node, traits.PAUSED)
        return
    span.traits |= traits.FAILED
    if error_type != "":
        free_text = is_error_text(error_type, span.names.origin.library)
        span.traits |= traits.HAS_ERROR_TYPE
        if free_text and span.has(traits.RECORD):
            span.add_flags(flags.FREE_TEXT_ERROR_TYPE)
        span.own_rare().error_type = OTHER if free_text else error_type
    if span.has(traits.SIDE_EFFECT) and any(_TIMEOUT.search(text, 0, _HEAD) for text in texts):
        span.add_flags(flags.TIMED_OUT)
        hints.write_flag(amendments, node, flags.TIMED_OUT)


def note_exception(node: Node, span: SpanSummary) -> None:
    """Flags a healthy model call that recorded an exception and no answer. With one, it was retried."""
    if span.output_tokens == 0 and span.response == 0:
        for part in node.parts:
            if part.name == keys.EXCEPTION_EVENT:
                span.add_flags(flags.UNMARKED_EXCEPTION)


def _error_type(batch: Batch, row: i64) -> str:
    if row < 0:
        return ""
    return str(batch.integer(row)) if batch.kind(row) == values.INT else batch.text(row)


def _text(batch: Batch, node: Node, key: str) -> str:
    row = batch.find(node, key)
    return batch.text(row) if row >= 0 else ""


def _first_name(text: str) -> str:
    """`Stop`, for a text such as `Stop`, `Stop: why` or `module.Stop(why)`. Empty if words come first."""
    start: i64 = 0
    end: i64 = min(len(text), _HEAD)
    for at in range(end):
        character: i64 = ord(text[at])
        if character in (ord("("), ord(":"), ord("\n")):
            return text[start:at]
        if character == ord(" "):
            return ""
        if character == ord("."):
            start = at + 1
    return text[start:end]
