"""Finds what a record is and whose it is, whichever dialect it speaks."""

import re
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from spanwarden.conventions import facts
from spanwarden.conventions.catalogue import (
    CONTENT_NAMES_BESIDE,
    GENAI,
    LABEL,
    MAX_NAME_LENGTH,
    METADATA,
    NAME,
    NAMING,
    OWN_RANKS,
    SOURCE_FILE,
    TAINTS_NAME,
)
from spanwarden.conventions.dialect import (
    CONVENTIONAL_OPERATIONS,
    DIALECTS,
    expand,
    expand_rows,
    gather,
    gather_table,
)
from spanwarden.conventions.names import OTHER, is_free_text, is_genai_file, is_genai_name, safe_value
from spanwarden.otlp.wire.batch import IDS, STATUS_ERROR, TEXTS, Batch, Node
from spanwarden.otlp.wire.keys import HAS_TEXT

UNKNOWN_SERVICE: Final = "unknown_service"
TOOLS_CALL: Final = "tools/call"

HONEYCOMB_OPERATIONS: Final = frozenset(
    expand(["{chat,generate_content,text_completion,embeddings,retrieval,execute_tool}"])
    + expand(["{create,invoke}_agent", "invoke_workflow"])
)

_ID_FACTS: Final[i64] = sum(
    [1 << fact for fact in (facts.CONVERSATION, facts.SESSION, facts.USER, facts.CALL_ID, facts.REQUEST_ID)]
)
_QUOTE: Final = 34  # MLflow writes strings as JSON text.
_OWN_RANKS: Final[i64] = OWN_RANKS
_NAMED_BY_SPAN: Final = frozenset(gather("named_by_span"))
SUBJECTS: Final = (facts.MODEL, facts.TOOL, facts.AGENT)
_CONVENTIONAL_NAMES: Final[list[list[str]]] = [
    keys for each in DIALECTS for keys in each.get("conventional_names", [])
]
_METHODS: Final = tuple(gather("methods"))
_EVENT_SPANS: Final = frozenset(gather("event_spans"))
_NOT_CALLS: Final = tuple(gather("not_calls"))
_CONTENT_NAMES: Final = {key: re.compile(pattern, re.DOTALL) for key, pattern in CONTENT_NAMES_BESIDE.items()}


def _operations() -> dict[str, dict[str, str]]:
    """Several dialects may write their kinds under one key."""
    tables: dict[str, dict[str, str]] = {}
    for key, table in gather_table("operations"):
        tables.setdefault(key, {}).update(expand_rows(table.items()))
    return tables


OPERATIONS: Final = _operations()
OPERATION_BY_NAME: Final[dict[str, str]] = expand_rows(gather_table("operations_by_name"))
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

    def adopt(self, fact: i64, row: i64) -> None:
        """Takes a fact from a key that no dialect lists, until another node is read."""
        self._rows[fact] = row
        self._found |= 1 << fact

    def is_adopted(self, fact: i64) -> bool:
        return self.has(fact) and self._batch.key(self._rows[fact]).fact == 0

    def row(self, fact: i64) -> i64:
        """The row of the best key that holds the fact, or -1."""
        return self._rows[fact] if self._found >> fact & 1 else -1

    def has(self, fact: i64) -> bool:
        return self._found >> fact & 1 != 0

    def is_own(self, fact: i64) -> bool:
        """Whether the fact stands under its key in the conventions, and not a dialect's."""
        return self.has(fact) and self._batch.key(self._rows[fact]).rank < _OWN_RANKS

    def text(self, fact: i64) -> str:
        """The fact as redaction leaves it. Empty if it is absent, is no string, or would be withheld."""
        if not self.has(fact):
            return ""
        row = self._rows[fact]
        text = self._batch.shared_text(row, IDS if _ID_FACTS >> fact & 1 else TEXTS)
        key = self._batch.key(row)
        if key.treatment == LABEL or not self._batch.is_one_word(row):
            if key.traits & NAME or key.treatment == METADATA:
                text = safe_value(key, text)
            elif key.treatment == LABEL and is_free_text(text):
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

    def span_operation(self, span: Node) -> str:
        """As `operation`, for the span that was read, whose name or events may know better."""
        operation = self.operation()
        if self.has(facts.SPAN_KIND):
            if span.name in _EVENT_SPANS and not any(self.has(fact) for fact in (*SUBJECTS, facts.OPERATION)):
                return ""
            return "" if operation == "chat" and span.name.endswith(_NOT_CALLS) else operation
        if operation != "":
            return operation
        for part in span.parts:
            if part.name in OPERATION_BY_NAME:
                return OPERATION_BY_NAME[part.name]
        if span.status_code == STATUS_ERROR and not any(self.has(fact) for fact in SUBJECTS):
            # OpenLIT writes a span's attributes only once the call has succeeded.
            word = span.name.partition(" ")[0]
            if word in CONVENTIONAL_OPERATIONS:
                return word
        return OPERATION_BY_NAME.get(span.name, "")

    def dialect(self) -> str:
        """The key under which a dialect gives the span's kind, if one does."""
        return self._batch.key(self._rows[facts.SPAN_KIND]).name if self.has(facts.SPAN_KIND) else ""

    def entity(self, span: Node) -> str:
        """The name of a dialect's agent or tool span that has no key for just that."""
        if self.has(facts.ENTITY) or self.has_free_name(span):
            return self.text(facts.ENTITY)
        if not self.has(facts.SPAN_KIND):
            word, _, subject = span.name.partition(" ")
            return subject if word in CONVENTIONAL_OPERATIONS else ""
        if self.dialect() not in _NAMED_BY_SPAN:
            return ""
        return without_method(span.name)

    def kind(self) -> str:
        """`model`, `tool`, `retrieval`, or empty for any other span."""
        return KINDS.get(self.operation(), "")

    def service(self) -> str:
        return self.text(facts.SERVICE) or UNKNOWN_SERVICE

    def has_free_name(self, span: Node) -> bool:
        """Whether a span's name may hold content."""
        if span.traits & TAINTS_NAME:
            for key, pattern in _CONTENT_NAMES.items():
                if self._batch.find(span, key) >= 0 and pattern.fullmatch(span.name):
                    return True
        return is_free_text(span.name) or (span.traits & HAS_TEXT != 0 and self._repeats_prose(span))

    def _repeats_prose(self, span: Node) -> bool:
        """Whether a span is named after an agent or a tool whose own name gets a stand-in."""
        batch = self._batch
        for row in range(span.first, span.last):
            if batch.key(row).traits & NAME and not batch.is_one_word(row):
                text = batch.shared_text(row, TEXTS)
                if text.strip() in span.name and safe_value(batch.key(row), text) != text:
                    return True
        return False

    def is_call(self, span: Node) -> bool:
        """Whether a GenAI record is a call of a model, a tool or an agent."""
        self.read(span)
        operation = self.span_operation(span)
        if operation != "":
            return operation != "retrieval"
        return self.has(facts.TOOL) or self.has(facts.INPUT_TOKENS) or self.has(facts.RESPONSE)

    def safe_name(self, span: Node) -> str:
        """A span's name; if that is free text, the conventional one."""
        if not self.has_free_name(span):
            return span.name
        self.read(span)
        operation = self.text(facts.MCP_METHOD) or self.span_operation(span)
        if operation == "":
            return self._name_by_keys(span)
        subject = self.text(NAMED_AFTER.get(operation, 0))
        return f"{operation} {subject}" if subject else operation

    def _name_by_keys(self, span: Node) -> str:
        """The name that the general conventions give an HTTP, database, RPC or messaging span."""
        for keys in _CONVENTIONAL_NAMES:
            rows = [self._batch.find(span, key) for key in keys]
            words = [self._batch.text(row) if row >= 0 else "" for row in rows]
            if words[0] != "":
                name = " ".join([word for word in words if word != ""])
                return (
                    name if len(name) <= MAX_NAME_LENGTH and "@" not in name and "://" not in name else OTHER
                )
        return OTHER


def without_method(name: str) -> str:
    """`router.run` gives `router`."""
    return name.rpartition(".")[0] if name.endswith(_METHODS) else name


def is_genai_record(batch: Batch, record: Node, is_log: bool) -> bool:
    """Whether its keys, event names or source file make it a GenAI record. Its scope may do so too."""
    if record.traits & GENAI or (is_log and is_genai_name(record.name)):
        return True
    if record.traits & (NAMING | SOURCE_FILE):
        for row in range(record.first, record.last):
            traits = batch.key(row).traits
            if traits & NAMING and is_genai_name(batch.shared_text(row, TEXTS)):
                return True
            if traits & SOURCE_FILE and is_genai_file(batch.shared_text(row, TEXTS)):
                return True
    for part in record.parts:  # noqa: SIM110 - compiled, a loop is quicker than a generator
        if is_genai_record(batch, part, True):
            return True
    return False
