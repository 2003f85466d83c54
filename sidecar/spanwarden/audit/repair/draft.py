"""A trace under repair, and how its changes reach the bytes.

A trace may be too large to have in memory, so repairs see only its summaries and its `Evidence`, and note
their changes by span id. The changes are then written into one request at a time.
"""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from spanwarden.audit.assemble.trace import Trace
from spanwarden.audit.findings import OFF, VIOLATION, Reason
from spanwarden.audit.repair.evidence import Evidence
from spanwarden.audit.severities import Severities
from spanwarden.audit.summaries import SpanSummary
from spanwarden.conventions import facts, keys
from spanwarden.conventions.identity import Identity
from spanwarden.otlp.wire.amendments import Amendment, Amendments, end_of_attributes, write_status
from spanwarden.otlp.wire.batch import STATUS_ERROR, Batch, Node
from spanwarden.otlp.wire.patch import Patch

REPAIRED_KEY: Final = "spanwarden.repaired"
"""Its value is the sum of the kinds of repair below."""

CONVERSATION: Final = 1
AGENT_NAME: Final = 2
ATTRIBUTION: Final = 4
OPERATION: Final = 8
ATTRIBUTES: Final = 16
CALL_ID: Final = 32
STATUS: Final = 64

_EVERY_KIND: Final = 127
# Sharing changes takes time, and saves memory that matters only in a trace of more spans than this.
_LARGE_TRACE: Final = 1000
_MAX_SHARED: Final = 4096
_FACTS: Final[dict[str, int]] = {
    keys.TOOL: facts.TOOL,
    keys.MODEL: facts.MODEL,
    keys.PROVIDER: facts.PROVIDER,
}


@final
@mypyc_attr(acyclic=True)
class Change:
    """A change to a span, with the one made before it. The spans of a large trace share their changes."""

    def __init__(self, previous: "Change | None", key: str, value: object, kind: i64, fills: bool) -> None:
        self.previous = previous
        self.key = key  # empty for the status
        self.value = value
        self.kind = kind
        self.fills = fills  # only if the span lacks the attribute


@final
class Draft:
    def __init__(self, trace: Trace, evidence: Evidence, severities: Severities) -> None:
        self.trace = trace
        self.evidence = evidence
        self.changes: dict[int, Change] = {}
        """By span id, the last change."""
        self._shared: dict[tuple[Change | None, str, object, int, bool], Change] = {}
        self._severities = severities

    def is_reported(self, reason: Reason, span: SpanSummary) -> bool:
        """Whether the profile reports the reason at all. Only repairs that lose nothing go by this."""
        return self._severities.of(reason, span.service) != OFF

    def is_violation(self, reason: Reason, span: SpanSummary) -> bool:
        return self._severities.of(reason, span.service) == VIOLATION

    def set(self, span: SpanSummary, key: str, value: object, kind: i64) -> None:
        """Sets an attribute on every record of the span. A value of None removes it."""
        self._add(span, key, value, kind, False)

    def fill(self, span: SpanSummary, key: str, value: object) -> None:
        """Sets an attribute that a record lacks. With None, the value is the one that its dialect gives."""
        self._add(span, key, value, ATTRIBUTES, True)

    def fail(self, span: SpanSummary) -> None:
        self._add(span, "", None, STATUS, False)

    def _add(self, span: SpanSummary, key: str, value: object, kind: i64, fills: bool) -> None:
        previous = self.changes.get(span.span_id)
        if len(self.trace.spans) <= _LARGE_TRACE:
            self.changes[span.span_id] = Change(previous, key, value, kind, fills)
            return
        same = (previous, key, value, int(kind), fills)
        change = self._shared.get(same)
        if change is None:
            if len(self._shared) >= _MAX_SHARED:
                self._shared.clear()
            change = self._shared[same] = Change(previous, key, value, kind, fills)
        self.changes[span.span_id] = change


def amend(batch: Batch, identity: Identity, node: Node, last: Change, amendments: Amendments) -> None:
    """Turns a span's changes into the amendment of one of its records."""
    changes: list[Change] = []
    earlier: Change | None = last
    while earlier is not None:
        changes.append(earlier)
        earlier = earlier.previous
    kinds: i64 = 0
    for change in reversed(changes):
        value = _filling(batch, identity, node, change) if change.fills else change.value
        if change.key == "":
            amendments.of(node).failed = True
        elif value is None and change.fills:
            continue
        else:
            amendments.of(node).attributes[change.key] = value
        kinds |= change.kind
    if kinds:
        row = batch.find(node, REPAIRED_KEY)
        kinds |= batch.integer(row) & _EVERY_KIND if row >= 0 else 0
        amendments.of(node).attributes[REPAIRED_KEY] = int(kinds)


def _filling(batch: Batch, identity: Identity, node: Node, change: Change) -> object:
    """The value to write, or None if the record needs none."""
    row = batch.find(node, change.key)
    if isinstance(change.value, int):  # A count that came as text is written again as an integer.
        return change.value if row < 0 or batch.integer(row) == 0 else None
    if row >= 0:
        return None
    identity.read(node)
    fact: i64 = _FACTS[change.key]
    if fact != facts.PROVIDER and identity.is_own(fact):
        return None
    return (identity.text(fact) or None) if change.value is None else change.value


def write(batch: Batch, amendments: Amendments) -> bytes:
    """The request with its amendments. It is clean already, so nothing is redacted or counted again."""
    patch = Patch(batch.data)
    for by_resource in batch.root.parts:
        outer = patch.enter(by_resource)
        for by_scope in by_resource.parts:
            inner = patch.enter(by_scope)
            for span in by_scope.parts:
                amendment = amendments.get(span)
                if amendment is not None:
                    _write_span(batch, patch, span, amendment)
            patch.leave(inner)
        patch.leave(outer)
    return patch.apply()


def _write_span(batch: Batch, patch: Patch, span: Node, amendment: Amendment) -> None:
    mark = patch.enter(span)
    if amendment.failed:
        write_status(batch, patch, span, STATUS_ERROR, span.status_message)
    for row in range(span.first, span.last):
        if batch.key(row).name in amendment.attributes:
            start, end = batch.field_extent(row)
            patch.replace(start, end, b"")
    at = end_of_attributes(batch, span)
    patch.replace(at, at, amendment.encode(span))
    patch.leave(mark)
