"""Recognises plain spans, which a repair need not read again after redaction.

A span is plain if its summary, made before redaction, is all that a repair needs and is just what a summary
of the redacted span would be. Most spans that follow the conventions are. When in doubt, a span is not.
"""

from typing import Final

from mypy_extensions import i64

from spanwarden.audit import flags, traits
from spanwarden.audit.assemble.trace import Trace
from spanwarden.audit.repair.evidence import is_described
from spanwarden.audit.summaries import SpanSummary
from spanwarden.conventions import catalogue, facts
from spanwarden.conventions.identity import Identity
from spanwarden.otlp.wire.batch import Batch, Node

MAY_BE_GENAI: Final[i64] = traits.GENAI | traits.RECORD | traits.UNREAD_KEYS | traits.NAMES_OPERATION
"""A span with none of these traits is no GenAI span, neither before redaction nor after it."""

# The repair of a failure needs `Evidence`, and a guess may rest on values that redaction removes.
_NOT_PLAIN: Final[i64] = traits.FAILED | traits.PAUSED | traits.PRESUMED | traits.INFERRED
# No repair depends on these facts.
_UNREAD: Final = (
    facts.USER,
    facts.ENVIRONMENT,
    facts.DATABASE,
    facts.FINISH_REASON,
    facts.FIRST_CHUNK,
    facts.SERVICE_TIER,
)
# These only add to a span's token counts, under whatever key.
_DETAILS: Final = (
    facts.CACHE_READ_TOKENS,
    facts.CACHE_WRITE_TOKENS,
    facts.CACHE_WRITE_1H_TOKENS,
    facts.REASONING_TOKENS,
)
_UNREAD_BITS: Final[i64] = sum([1 << fact for fact in _UNREAD])
_DETAIL_BITS: Final[i64] = sum([1 << fact for fact in _DETAILS])
_OWN_RANKS: Final[i64] = catalogue.OWN_RANKS


def is_plain(batch: Batch, identity: Identity, node: Node, span: SpanSummary) -> bool:
    """`batch` has not been redacted."""
    if span.has(_NOT_PLAIN) or span.has_flag(flags.FREE_TEXT_NAME) or node.traits & catalogue.EVIDENCE:
        return False
    if span.has(MAY_BE_GENAI) and not span.has(traits.LISTED_OPERATION):
        return False
    for row in range(node.first, node.last):
        key = batch.key(row)
        if key.fact == 0 or _UNREAD_BITS >> key.fact & 1:
            continue
        # Redaction copies one word under a metadata key as it is.
        if key.treatment != catalogue.METADATA or not batch.is_one_word(row):
            return False
        if key.rank >= _OWN_RANKS and not _DETAIL_BITS >> key.fact & 1:
            return False
        if key.fact == facts.WORKFLOW and not span.has(traits.HAS_AGENT):  # That name is `Evidence`.
            return False
    return not span.has(traits.CALL) or is_described(batch, identity, node, span)


def stands_alone(trace: Trace) -> bool:
    """Whether the trace was assembled as it would be from its own spans, with no earlier or lost part."""
    return trace.whole and not trace.has(traits.PARENT_CLOSED | traits.PARTIAL_CALL)
