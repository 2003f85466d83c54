"""Walks a request's resources, scopes and records, and turns the decision on each value into a splice."""

from typing import Final, final

from mypy_extensions import i64

from spanwarden.conventions import catalogue, keys
from spanwarden.conventions.catalogue import EXCEPTION, GENAI, METADATA, OWN_KEY, SENSITIVE, content_in_scope
from spanwarden.conventions.classes import COUNTED_CLASSES, NAMES
from spanwarden.conventions.identity import is_genai_record
from spanwarden.conventions.names import OTHER, is_free_text, is_genai_name, safe_scope
from spanwarden.conventions.patterns import Patterns
from spanwarden.conventions.shapes import MAX_HARMLESS_NUMBER
from spanwarden.otlp.signals import METRICS, TRACES
from spanwarden.otlp.wire.amendments import Amendment, Amendments, end_of_attributes, write_status
from spanwarden.otlp.wire.batch import STATUS_ERROR, Batch, Node
from spanwarden.otlp.wire.keys import Key
from spanwarden.otlp.wire.patch import Patch
from spanwarden.otlp.wire.primitives import length_field, read_field, varint_field
from spanwarden.otlp.wire.values import INT, encode_attribute
from spanwarden.redaction.allowlist import AllowRule, fitting
from spanwarden.redaction.counts import ORDINARY_RECORDS, RECORDS, TRUST, WITHHOLD
from spanwarden.redaction.decisions import Decisions
from spanwarden.redaction.defaults import GUARDED, OPEN, SHORT, WITHHELD
from spanwarden.redaction.removed import ContentRecorder
from spanwarden.redaction.signs import Activity
from spanwarden.redaction.tally import RESOURCE

_BODY_FIELD: Final = 5
# No API key, and no URL with one in its path, is shorter.
_SHORTEST_SECRET: Final = 20
_NEEDS_A_LOOK: Final[i64] = GENAI | SENSITIVE | EXCEPTION | catalogue.SECRET


def _name_key(name: str) -> Key:
    key = Key(name)
    key.treatment = catalogue.CODE
    key.content = COUNTED_CLASSES.index(NAMES)
    return key


# Fields that are no attributes go by these keys in the allowlist and in reports.
_STATUS_MESSAGE: Final = catalogue.describe("status.message")
_SPAN_NAME: Final = _name_key("span.name")
_EVENT_NAME: Final = _name_key("event.name")
_SCOPE_NAME: Final = _name_key("scope.name")

_FEW: Final = 64
_COUNT_FIELDS: Final = [b""] * (_FEW << 4)


def _count_field(number: i64, count: i64) -> bytes:
    """The attribute that says how many values a record lost. Nearly every record needs one of a few."""
    field = _COUNT_FIELDS[count << 4 | number] if count < _FEW else b""
    if len(field) == 0:
        field = encode_attribute(number, keys.REMOVED.encode(), varint_field(INT >> 3, count))
        if count < _FEW:
            _COUNT_FIELDS[count << 4 | number] = field
    return field


def _field(number: i64, key: Key, outcome: bytes) -> bytes:
    """What takes the place of an attribute."""
    if outcome is not WITHHELD:
        return encode_attribute(number, key.raw, outcome) if len(outcome) > 0 else outcome
    field = key.withheld
    if len(field) == 0 or field[0] >> 3 != number:
        field = key.withheld = encode_attribute(number, key.raw, outcome)
    return field


@final
class Walk:
    def __init__(self, batch: Batch, decisions: Decisions, amendments: Amendments, all_records: bool) -> None:
        self.patch = Patch(batch.data)
        self.edited_metrics: set[str] = set()
        self.recorder: ContentRecorder | None = None
        self._batch = batch
        self._decisions = decisions
        self._amendments = amendments
        self._ordinary_guard: i64 = GUARDED if all_records else OPEN
        self._service = ""
        self._activity = Activity("")
        self._trusted = False
        self._scope_content: dict[str, Key] | None = None

    def request(self, rules: list[AllowRule], trust: Patterns, now: float) -> None:
        batch, identity = self._batch, self._decisions.identity
        for envelope in batch.root.parts:
            resource = batch.header(envelope)
            if rules:
                self._decisions.rules = fitting(rules, batch, identity, resource, now)
            if self.recorder is not None:
                self.recorder.turn_to(identity, resource, now)
            identity.read(resource)
            self._service = identity.service()
            if self._service != self._activity.service:
                self._activity = Activity(self._service)
                self._decisions.counts.activities.append(self._activity)
            self._trusted = trust.match(self._service)
            mark = self.patch.enter(envelope)
            self._decisions.counts.turn_to(self._service, RESOURCE, False)
            self._outside_records(resource)
            for by_scope in envelope.parts:
                self._scope(by_scope)
            self.patch.leave(mark)

    def _scope(self, envelope: Node) -> None:
        scope = self._batch.header(envelope)
        decisions = self._decisions
        library = decisions.defaults.library = decisions.place.library = safe_scope(scope.name)
        decisions.counts.turn_to(self._service, library, False)
        mark = self.patch.enter(envelope)
        self._outside_records(scope, library)
        if self._batch.signal is METRICS:
            for metric in envelope.parts:
                self._activity.metric(metric, is_genai_name(metric.name))
                if self._outside_records(metric):
                    self.edited_metrics.add(metric.name)
        else:
            spans = self._batch.signal is TRACES
            self._scope_content = content_in_scope(scope.name) if spans else None
            genai = is_genai_name(scope.name)
            if spans:
                self._activity.spans += len(envelope.parts)
            else:
                self._activity.logs += len(envelope.parts)
            decisions.recorder = self.recorder
            for record in envelope.parts:
                self._record(record, genai or is_genai_record(self._batch, record, not spans), spans)
            decisions.recorder = None
            self._scope_content = None
        self.patch.leave(mark)

    def _outside_records(self, node: Node, name: str = "") -> bool:
        """Redacts a resource, a scope, or a metric and all within it. Returns whether anything changed."""
        if node.end == 0:
            return False
        decisions = self._decisions
        mark = self.patch.enter(node)
        for part in node.parts:
            self._outside_records(part)
        decisions.place.turn_to(node, False, False)
        decisions.node = node
        decisions.guard = SHORT
        decisions.trusted = self._trusted
        if name != "":
            self._rename(node, _SCOPE_NAME, name)
        self._attributes(node, None)
        return self.patch.leave(mark)

    def _record(self, record: Node, genai: bool, is_span: bool) -> None:
        decisions = self._decisions
        decisions.place.turn_to(record, genai, not is_span)
        decisions.guard = i64(GUARDED) if genai else self._ordinary_guard
        decisions.trusted = self._trusted and not genai
        decisions.removed = 0
        if not is_span:
            decisions.counts.turn_to(self._service, decisions.place.logger(), True)
        elif genai and self._trusted and decisions.identity.is_call(record):
            calls = decisions.counts.trusted_calls
            calls[self._service] = calls.get(self._service, 0) + 1
        self._activity.record(self._batch, record, genai)
        if decisions.trusted or decisions.guard == OPEN:
            opening: i64 = TRUST if decisions.trusted else RECORDS
            decisions.counts.count(ORDINARY_RECORDS, ORDINARY_RECORDS.content, WITHHOLD, opening, 0, 0)
        mark = self.patch.enter(record)
        # The events come first, so that all that the record itself loses is recorded in one go.
        for part in record.parts:
            self._event_or_link(part)
        decisions.node = record
        self._name(record, is_span)
        if record.body >= 0:
            self._body(record)
        amendment = self._amendments.get(record)
        if record.status_message != "" or amendment is not None:
            self._status(record, amendment)
        self._attributes(record, amendment)
        if decisions.removed or amendment is not None:
            self._additions(record, decisions.removed, amendment)
        self.patch.leave(mark)

    def _event_or_link(self, node: Node) -> None:
        mark = self.patch.enter(node)
        self._decisions.node = node
        self._name(node, False)
        self._attributes(node, None)
        self.patch.leave(mark)

    def _name(self, node: Node, is_span: bool) -> None:
        identity = self._decisions.identity
        if self._decisions.guard == OPEN and not self._decisions.trusted and "/" not in node.name:
            return
        if not is_span:
            if is_free_text(node.name):
                self._rename(node, _EVENT_NAME, OTHER)
        elif identity.has_free_name(node):
            self._rename(node, _SPAN_NAME, identity.safe_name(node))

    def _rename(self, node: Node, key: Key, default: str) -> None:
        name = self._decisions.text(key, node.name, default)
        if name != node.name:
            end = read_field(self._batch.data, node.name_at, node.end)[2]
            self.patch.replace(node.name_at, end, length_field(node.layout.name_field, name.encode()))

    def _body(self, record: Node) -> None:
        start, end = self._batch.value_extent(record.body)
        outcome = self._decisions.body(self._batch.key(record.body), start, end)
        if outcome is not None:
            start, end = self._batch.field_extent(record.body)
            self.patch.replace(start, end, length_field(_BODY_FIELD, outcome))

    def _status(self, span: Node, amendment: Amendment | None) -> None:
        code = STATUS_ERROR if amendment is not None and amendment.failed else span.status_code
        given = message = span.status_message
        if given:
            message = self._decisions.text(_STATUS_MESSAGE, given, self._decisions.defaults.cause(given))
        if message != given or code != span.status_code:
            write_status(self._batch, self.patch, span, code, message)

    def _attributes(self, node: Node, amendment: Amendment | None) -> None:
        """Most values are one word or a number under a metadata key, and are never read."""
        batch = self._batch
        decisions = self._decisions
        lenient = decisions.trusted or decisions.guard == OPEN
        scope_content = self._scope_content
        for row in range(node.first, node.last):
            key = batch.key(row)
            if scope_content is not None:
                key = scope_content.get(key.name, key)
            if amendment is not None and key.name in amendment.attributes:
                self._cut(row)
            elif not (
                batch.is_one_word(row) and (key.treatment == METADATA or (lenient and self._is_slight(row)))
            ):
                self._attribute(node, row, key)
        if decisions.recorder is not None:
            decisions.recorder.reserve_references(node, self.patch)

    def _is_slight(self, row: i64) -> bool:
        """Whether an attribute needs no look where unknown keys pass."""
        start, end = self._batch.value_extent(row)
        return end - start < _SHORTEST_SECRET and not self._batch.key(row).traits & _NEEDS_A_LOOK

    def _attribute(self, node: Node, row: i64, key: Key) -> None:
        start, end = self._batch.value_extent(row)
        outcome = self._decisions.attribute(key, start, end)
        if outcome is not None:
            start, end = self._batch.field_extent(row)
            self.patch.replace(start, end, _field(node.layout.attributes_field, key, outcome))

    def _cut(self, row: i64) -> None:
        start, end = self._batch.field_extent(row)
        self.patch.replace(start, end, b"")

    def _additions(self, record: Node, removed: i64, amendment: Amendment | None) -> None:
        added = b"" if amendment is None else amendment.encode(record)
        if removed:
            count = min(removed + self._take_earlier_count(record), MAX_HARMLESS_NUMBER - 1)
            field = _count_field(record.layout.attributes_field, count)
            added = added + field if added else field
        at = end_of_attributes(self._batch, record)
        self.patch.replace(at, at, added)

    def _take_earlier_count(self, record: Node) -> i64:
        """Cuts the count that an earlier Spanwarden left, and returns it."""
        count: i64 = 0
        if record.traits & OWN_KEY:
            for row in range(record.first, record.last):
                start, end = self._batch.value_extent(row)
                if self._batch.key(row).name == keys.REMOVED and self._decisions.defaults.is_harmless(
                    start, end
                ):
                    count = max(self._batch.integer(row), 0)
                    self._cut(row)
        return count
