"""Writes each span's operation, model, tool and usage under the conventions' own keys."""

from typing import Final

from spanwarden.audit import traits
from spanwarden.audit.repair.draft import OPERATION, Draft
from spanwarden.audit.repair.evidence import WORKFLOW
from spanwarden.audit.rules.operation_unrecognized import (
    CUSTOM_OPERATION,
    NOT_IN_HONEYCOMB,
    UNRECOGNIZED_CALL,
)
from spanwarden.audit.summaries import SpanSummary
from spanwarden.conventions import keys

# The conventional operations outside Honeycomb's nine that one of the nine describes truly.
_FOR_HONEYCOMB: Final = {"plan": WORKFLOW, "search_memory": "retrieval"}


def repair(draft: Draft, agent_names: list[str]) -> None:
    for at, span in enumerate(draft.trace.spans):
        if not span.has(traits.GENAI):
            continue
        operation = "" if span.has(traits.HONEYCOMB_OPERATION) else _operation(draft, span, agent_names[at])
        if operation != "":
            draft.set(span, keys.OPERATION, operation, OPERATION)
        declared = span.has(traits.LISTED_OPERATION) or operation not in ("", WORKFLOW)
        if span.has(traits.CALL) and declared and span.span_id in draft.evidence.undescribed:
            _describe_call(draft, span)


def _operation(draft: Draft, span: SpanSummary, agent_name: str) -> str:
    """The operation to write on the span, or empty to leave it as it is."""
    if span.has(traits.LISTED_OPERATION):
        forbidden = draft.is_violation(NOT_IN_HONEYCOMB, span)
        return _FOR_HONEYCOMB.get(span.names.operation, "") if forbidden else ""
    if span.has(traits.CALL):
        call = draft.trace.calls[span.call]
        # A backend would count the call once for each span that has the operation.
        if call.top is span and not call.has(traits.LISTED_OPERATION):
            return _call_operation(draft, span)
        if not span.has(traits.OWN_OPERATION):
            return ""
    elif span.has(traits.MAPPED_OPERATION):
        # Declared as an agent, a nameless span would turn advice into a violation.
        nameless = span.has(traits.AGENT) and agent_name == ""
        return span.names.operation if draft.is_reported(CUSTOM_OPERATION, span) and not nameless else ""
    return WORKFLOW if draft.is_violation(CUSTOM_OPERATION, span) and not span.has(traits.CALL) else ""


def _call_operation(draft: Draft, span: SpanSummary) -> str:
    if not draft.is_reported(UNRECOGNIZED_CALL, span):
        return ""
    if span.has(traits.MAPPED_OPERATION):
        return span.names.operation
    if draft.trace.gap:  # It may only wrap a call that is missing.
        return ""
    if span.has(traits.TOOL):
        return "execute_tool"
    return "embeddings" if "embed" in f"{span.names.name} {span.names.model}".lower() else "chat"


def _describe_call(draft: Draft, span: SpanSummary) -> None:
    if span.has(traits.TOOL):
        tool = draft.evidence.full_text(span.names.tool) or draft.trace.calls[span.call].tool
        if tool != "":
            draft.fill(span, keys.TOOL, tool)
        return
    draft.fill(span, keys.MODEL, None)
    draft.fill(span, keys.PROVIDER, None)
    if span.input_tokens > 0:
        draft.fill(span, keys.INPUT_TOKENS, int(span.input_tokens))
    if span.output_tokens > 0:
        draft.fill(span, keys.OUTPUT_TOKENS, int(span.output_tokens))
