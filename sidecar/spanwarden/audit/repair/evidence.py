"""What repairs need from the bytes of spans, beyond their summaries. Few spans have any of it."""

from typing import Final, final

from mypy_extensions import i64

from spanwarden.audit import traits
from spanwarden.audit.extract.name_cache import bounded
from spanwarden.audit.summaries import SpanSummary
from spanwarden.conventions import facts, keys
from spanwarden.conventions.catalogue import MAX_NAME_LENGTH
from spanwarden.conventions.identity import OPERATIONS, Identity
from spanwarden.conventions.names import is_free_text
from spanwarden.otlp.wire.batch import STATUS_ERROR, Batch, Node

WORKFLOW: Final = "invoke_workflow"


@final
class Evidence:
    """It belongs to one trace, and goes by span id."""

    def __init__(self) -> None:
        self.workflows: dict[int, str] = {}
        """The workflow's name, for a span with no agent name."""
        self.exception_types: dict[int, str] = {}
        """For a failed span with no error type."""
        self.without_status: set[int] = set()
        """Those of them that a dialect marks as failed by an event alone."""
        self.undescribed: set[int] = set()
        """The calls that may lack a tool, model, provider or token count under the conventions' own key."""
        self._long_texts: dict[str, str] = {}

    def full_text(self, text: str) -> str:
        """The whole of a text that a summary may have shortened."""
        return text if len(text) < MAX_NAME_LENGTH else self._long_texts.get(text, text)

    def read(self, batch: Batch, identity: Identity, node: Node, span: SpanSummary) -> None:
        self._read_long(identity, node, facts.AGENT, span.names.agent)
        self._read_long(identity, node, facts.TOOL, span.names.tool)
        self._read_long(identity, node, facts.CALL_ID, span.call_id)
        conversation = facts.SESSION if span.has(traits.HAS_SESSION) else facts.CONVERSATION
        self._read_long(identity, node, conversation, span.conversation)
        if span.has(traits.CALL) and not is_described(batch, identity, node, span):
            self.undescribed.add(span.span_id)
        may_be_workflow = span.has(traits.PRESUMED) or not span.has(traits.CALL)
        if span.has(traits.GENAI) and may_be_workflow and not span.has(traits.HAS_AGENT):
            name = _workflow_name(identity, node)
            if name != "":
                self.workflows[span.span_id] = name
        if span.failed and span.rare.error_type == "":
            self.exception_types[span.span_id] = _exception_type(batch, node)
            if node.status_code != STATUS_ERROR:
                self.without_status.add(span.span_id)

    def _read_long(self, identity: Identity, node: Node, fact: i64, text: str) -> None:
        if len(text) >= MAX_NAME_LENGTH:
            identity.read(node)
            whole = identity.text(fact)
            self._long_texts[bounded(whole)] = whole


def is_described(batch: Batch, identity: Identity, node: Node, span: SpanSummary) -> bool:
    """Whether a call has its tool, or its model, provider and token counts, under the conventions' keys."""
    identity.read(node)
    if span.has(traits.TOOL):
        return identity.is_own(facts.TOOL)
    provider = identity.row(facts.PROVIDER)
    return (
        (identity.is_own(facts.MODEL) or not identity.has(facts.MODEL))
        and (provider < 0 or batch.key(provider).name == keys.PROVIDER)
        and (span.input_tokens <= 0 or _is_count(batch, identity.row(facts.INPUT_TOKENS), keys.INPUT_TOKENS))
        and (
            span.output_tokens <= 0 or _is_count(batch, identity.row(facts.OUTPUT_TOKENS), keys.OUTPUT_TOKENS)
        )
    )


def _is_count(batch: Batch, row: i64, key: str) -> bool:
    return row >= 0 and batch.key(row).name == key and batch.integer(row) != 0


def _workflow_name(identity: Identity, node: Node) -> str:
    identity.read(node)
    name = identity.text(facts.WORKFLOW)
    if name == "" and OPERATIONS.get(identity.dialect(), {}).get(identity.text(facts.SPAN_KIND)) == WORKFLOW:
        return identity.entity(node)
    return name


def _exception_type(batch: Batch, node: Node) -> str:
    for event in reversed(node.parts):
        row = batch.find(event, keys.EXCEPTION_TYPE)
        if row >= 0:
            text = batch.text(row)
            return "" if is_free_text(text) else text
    return ""
