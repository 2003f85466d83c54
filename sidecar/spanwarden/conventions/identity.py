"""Finds what a record is and whose it is, whichever dialect it speaks."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from spanwarden.conventions import facts
from spanwarden.conventions.catalogue import CODE, GENAI, LABEL, NAMING
from spanwarden.conventions.dialect import gather_table
from spanwarden.conventions.names import OTHER, is_free_text, is_genai_name
from spanwarden.otlp.batch import Batch, Node

UNKNOWN_SERVICE: Final = "unknown_service"

_OPERATIONS: Final[dict[str, dict[str, str]]] = dict(gather_table("operations"))
_KINDS: Final = {
    "chat": "model",
    "generate_content": "model",
    "text_completion": "model",
    "execute_tool": "tool",
    "retrieval": "retrieval",
    "embeddings": "retrieval",
}
# The fact that follows the operation in a conventional span name.
_NAMED_AFTER: Final = {
    "chat": facts.MODEL,
    "generate_content": facts.MODEL,
    "text_completion": facts.MODEL,
    "embeddings": facts.MODEL,
    "execute_tool": facts.TOOL,
    "tools/call": facts.TOOL,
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

    def text(self, fact: i64) -> str:
        """Empty if the fact is absent, is no string, or is free text that redaction would take out."""
        row = self.row(fact)
        if row < 0:
            return ""
        text = self._batch.shared_text(row)
        if self._batch.key(row).treatment in (LABEL, CODE) and is_free_text(text):
            return ""
        return text[1:-1] if text.startswith('"') and text.endswith('"') else text

    def operation(self) -> str:
        """The conventional operation, or the record's own if it wrote `gen_ai.operation.name`."""
        row = self.row(facts.OPERATION)
        if row < 0:
            return ""
        text = self.text(facts.OPERATION)
        known = _OPERATIONS.get(self._batch.key(row).name)
        return text if known is None else known.get(text, "")

    def kind(self) -> str:
        """`model`, `tool`, `retrieval`, or empty for any other span."""
        return _KINDS.get(self.operation(), "")

    def service(self) -> str:
        return self.text(facts.SERVICE) or UNKNOWN_SERVICE

    def safe_name(self, span: Node) -> str:
        """A GenAI span's name; if that is free text, the conventional one."""
        if not is_free_text(span.name):
            return span.name
        self.read(span)
        operation = self.text(facts.MCP_METHOD) or self.operation() or OTHER
        subject = self.text(_NAMED_AFTER.get(operation, 0))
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
