"""Finds what a record is and whose it is, whichever dialect it speaks."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from spanwarden.conventions import facts
from spanwarden.conventions.catalogue import GENAI, LABEL, NAMING, OWN_RANKS
from spanwarden.conventions.dialect import expand, gather, gather_table
from spanwarden.conventions.names import OTHER, is_free_text, is_genai_name
from spanwarden.otlp.batch import Batch, Node

UNKNOWN_SERVICE: Final = "unknown_service"
TOOLS_CALL: Final = "tools/call"

HONEYCOMB_OPERATIONS: Final = frozenset(
    expand(["{chat,generate_content,text_completion,embeddings,retrieval,execute_tool}"])
    + expand(["{create,invoke}_agent", "invoke_workflow"])
)
CONVENTIONAL_OPERATIONS: Final = HONEYCOMB_OPERATIONS | frozenset(
    expand(["plan", "fetch_response", "{create,update,upsert,delete,search}_memory"])
    + expand(["{create,delete}_memory_store"])
)

_QUOTE: Final = 34  # MLflow writes strings as JSON text.
_OWN_RANKS: Final[i64] = OWN_RANKS
_NAMED_BY_SPAN: Final = frozenset(gather("named_by_span"))
OPERATIONS: Final[dict[str, dict[str, str]]] = dict(gather_table("operations"))
KINDS: Final = {
    "chat": "model",
    "generate_content": "model",
    "text_completion": "model",
    "execute_tool": "tool",
    "retrieval": "retrieval",
    "embeddings": "retrieval",
}
# The fact that follows the operation in a conventional span name.
NAMED_AFTER: Final = {
    "chat": facts.MODEL,
    "generate_content": facts.MODEL,
    "text_completion": facts.MODEL,
    "embeddings": facts.MODEL,
    "execute_tool": facts.TOOL,
    TOOLS_CALL: facts.TOOL,
    "create_agent": facts.AGENT,
    "invoke_agent": facts.AGENT,
    "plan": facts.AGENT,
    "invoke_workflow": facts.WORKFLOW,
}


@final
class Identity:
    """The facts of the node that was last read. One instance serves a whole batch."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._rows = vec[i64]([0] * (len(facts.FACTS) + 1))
        self._found: i64 = 0
        self._node: Node | None = None

    def read(self, node: Node) -> None:
        if node is self._node:
            return
        self._node = node
        batch = self._batch
        rows = self._rows
        found: i64 = 0
        for row in range(node.first, node.last):
            key = batch.key(row)
            fact = key.fact
            if fact and (found >> fact & 1 == 0 or key.rank <= batch.key(rows[fact]).rank):
                rows[fact] = row
                found |= 1 << fact
        self._found = found

    def row(self, fact: i64) -> i64:
        """The row of the best key that holds the fact, or -1."""
        return self._rows[fact] if self._found >> fact & 1 else -1

    def has(self, fact: i64) -> bool:
        return self._found >> fact & 1 != 0

    def is_own(self, fact: i64) -> bool:
        """Whether the fact stands under its key in the conventions, and not a dialect's."""
        return self.has(fact) and self._batch.key(self._rows[fact]).rank < _OWN_RANKS

    def text(self, fact: i64) -> str:
        """Empty if the fact is absent, is no string, or is a label that redaction would withhold."""
        if not self.has(fact):
            return ""
        row = self._rows[fact]
        text = self._batch.shared_text(row)
        if self._batch.key(row).treatment == LABEL and is_free_text(text):
            return ""
        return text[1:-1] if len(text) > 1 and ord(text[0]) == _QUOTE and text.endswith('"') else text

    def operation(self) -> str:
        """The conventional operation if any dialect gives one, else the record's own word, if any."""
        own = self.text(facts.OPERATION)
        if not (self.has(facts.SPAN_KIND) or self.has(facts.MCP_METHOD)) or own in CONVENTIONAL_OPERATIONS:
            return own
        if self.text(facts.MCP_METHOD) == TOOLS_CALL:
            return "execute_tool"
        known = OPERATIONS.get(self.dialect())
        return own if known is None else known.get(self.text(facts.SPAN_KIND), own)

    def dialect(self) -> str:
        """The key under which a dialect gives the span's kind, if one does."""
        return self._batch.key(self._rows[facts.SPAN_KIND]).name if self.has(facts.SPAN_KIND) else ""

    def entity(self, span: Node) -> str:
        """The name of a dialect's agent or tool span that has no key for just that."""
        if self.dialect() in _NAMED_BY_SPAN and not is_free_text(span.name):
            return span.name
        return self.text(facts.ENTITY)

    def kind(self) -> str:
        """`model`, `tool`, `retrieval`, or empty for any other span."""
        return KINDS.get(self.operation(), "")

    def service(self) -> str:
        return self.text(facts.SERVICE) or UNKNOWN_SERVICE

    def safe_name(self, span: Node) -> str:
        """A GenAI span's name; if that is free text, the conventional one."""
        if not is_free_text(span.name):
            return span.name
        self.read(span)
        operation = self.text(facts.MCP_METHOD) or self.operation() or OTHER
        subject = self.text(NAMED_AFTER.get(operation, 0))
        return f"{operation} {subject}" if subject else operation


def is_genai_record(batch: Batch, record: Node, is_log: bool) -> bool:
    """Whether the record's keys or event names make it a GenAI record. Its scope may do so too."""
    if record.traits & GENAI or (is_log and is_genai_name(record.name)):
        return True
    if record.traits & NAMING:
        for row in range(record.first, record.last):
            if batch.key(row).traits & NAMING and is_genai_name(batch.shared_text(row)):
                return True
    for part in record.parts:  # noqa: SIM110 - compiled, a loop is quicker than a generator
        if is_genai_record(batch, part, True):
            return True
    return False
