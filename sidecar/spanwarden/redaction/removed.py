"""Gathers the values that redaction takes out, with the ids by which they may later be erased."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from spanwarden.conventions import facts
from spanwarden.conventions.catalogue import CONTENT, GENAI, OTHER_CONTENT_REF, REFERENCE, REFERENCE_SUFFIX
from spanwarden.conventions.classes import COUNTED_CLASSES, ERROR_TEXT
from spanwarden.conventions.identity import Identity
from spanwarden.otlp.wire.amendments import end_of_attributes
from spanwarden.otlp.wire.batch import Batch, Node
from spanwarden.otlp.wire.keys import Key, KeyTable
from spanwarden.otlp.wire.patch import Edit, Patch
from spanwarden.redaction.allowlist import AllowRule, Place, fitting
from spanwarden.redaction.credentials import is_credential, without_credentials

CONVERSATION: Final = "conversation"
USER: Final = "user"

_NO_TRACE: Final = bytes(16)
_KIND_OF_ID: Final = {facts.CONVERSATION: CONVERSATION, facts.SESSION: CONVERSATION, facts.USER: USER}


def _is_empty(value: object) -> bool:
    if isinstance(value, str):
        return len(value) == 0 or value == "[]"
    return value is None or (isinstance(value, list) and len(value) == 0)


def _span_id(record: Node) -> str:
    return int(record.span_id).to_bytes(8, "big", signed=True).hex() if record.span_id else ""


@final
@mypyc_attr(acyclic=True)
class RemovedContent:
    """The content that one reference will stand for."""

    def __init__(self, node: Node | None, span_id: str, attribute: str, content_class: str) -> None:
        self.node = node
        """The record, event or link that is to carry the reference, under the key `attribute`."""
        self.span_id = span_id
        self.attribute = attribute
        self.content_class = content_class
        self._first_name = ""
        self._first_value: object = None
        self._values: dict[str, object] | None = None
        """All values, once there is more than one."""
        self.place: Edit | None = None
        """Where the reference goes in the clean request."""

    def add(self, name: str, value: object) -> None:
        """A key that comes again is numbered."""
        if self._first_value is None:
            self._first_name, self._first_value = name, value
            return
        if self._values is None:
            self._values = {self._first_name: self._first_value}
        self._values[f"{name}#{len(self._values) + 1}" if name in self._values else name] = value

    def content(self) -> object:
        """The value of the one key that the reference is named after, or else a map of keys to values."""
        if self._values is not None:
            return self._values
        if self.attribute == self._first_name + REFERENCE_SUFFIX:
            return self._first_value
        return {self._first_name: self._first_value}


@final
class TraceContent:
    """What one request has of one trace. Records with no trace id share one if they share their ids."""

    def __init__(self, trace_id: bytes) -> None:
        self.trace_id = trace_id
        self.ids: set[tuple[str, str]] = set()
        """Each is CONVERSATION or USER, and an id. Records that have no content add theirs too."""
        self.removed: list[RemovedContent] = []
        self.size: i64 = 0
        """The bytes that the records took in the request."""


@final
class ContentRecorder:
    """Gathers what one request loses, as far as the entries of `vault.store` ask for it."""

    def __init__(self, batch: Batch, keys: KeyTable, entries: list[AllowRule], ordinary: bool) -> None:
        self._ordinary = ordinary
        self.entries: list[AllowRule] = []
        """Those that fit the resource."""
        self._batch = batch
        self._keys = keys
        self._all_entries = entries
        self._by_record: dict[i64, list[RemovedContent]] = {}
        self._of_node: list[RemovedContent] = []
        self._references: dict[Key, str] = {}
        """For each key met so far, the key of its reference. Empty for a credential."""

    def turn_to(self, identity: Identity, resource: Node, now: float) -> None:
        self.entries = fitting(self._all_entries, self._batch, identity, resource, now)

    def wants(self, place: Place, key: Key, content_class: i64) -> bool:
        known_content = key.treatment >= CONTENT or COUNTED_CLASSES[content_class] == ERROR_TEXT
        if not (self._ordinary or place.genai or key.traits & GENAI or known_content):
            return False
        for entry in self.entries:  # noqa: SIM110 - compiled, a loop is quicker than a generator
            if entry.fits(place, key, content_class):
                return True
        return False

    def add(self, record: Node, node: Node, key: Key, nested: str, content_class: i64, value: object) -> None:
        """`nested` is the path to a value that lies in a map, and empty for any other."""
        attribute = self._reference_key(key)
        if not attribute or _is_empty(value):
            return
        # A reference that the app has set is left as it is.
        if nested or (attribute != OTHER_CONTENT_REF and self._batch.find(node, attribute) >= 0):
            attribute = OTHER_CONTENT_REF
        removed = self._find(attribute)
        if removed is None:
            span_id = self._of_node[0].span_id if self._of_node else _span_id(record)
            removed = RemovedContent(node, span_id, attribute, COUNTED_CLASSES[content_class])
            self._of_node.append(removed)
            self._by_record.setdefault(record.start, []).append(removed)
            earlier = self._batch.find(node, attribute) if attribute == OTHER_CONTENT_REF else -1
            if earlier >= 0:
                # The new reference takes the place of an earlier Spanwarden's, and so leads on to it.
                removed.add(attribute, self._batch.value(earlier))
        removed.add(nested or key.name, without_credentials(key, value, self._keys))

    def reserve_references(self, node: Node, patch: Patch) -> None:
        """Ends a record, event or link: keeps a place in it for a reference to each part that it lost."""
        for removed in self._of_node:
            removed.place = patch.reserve(end_of_attributes(self._batch, node))
        if self._find(OTHER_CONTENT_REF) is not None:
            for row in range(node.first, node.last):
                if self._batch.key(row).name == OTHER_CONTENT_REF:
                    start, end = self._batch.field_extent(row)
                    patch.replace(start, end, b"")
        self._of_node.clear()

    def contents(self) -> list[TraceContent]:
        """Resources and scopes are no records, so what was taken out of them is left out."""
        found: dict[object, TraceContent] = {}
        for section in self._batch.sections:
            shared_ids = self._ids(section.resource)
            for record in section.records:
                ids = shared_ids + self._ids(record)
                removed = self._by_record.get(record.start, [])
                trace_id = self._batch.trace_id(record)
                if trace_id == _NO_TRACE:
                    trace_id = b""
                if removed or (ids and trace_id):
                    group = trace_id or tuple(ids)
                    trace_content = found.get(group)
                    if trace_content is None:
                        trace_content = found[group] = TraceContent(trace_id)
                    trace_content.ids.update(ids)
                    trace_content.removed += removed
                    trace_content.size += record.end - record.start
        return list(found.values())

    def _find(self, attribute: str) -> RemovedContent | None:
        for removed in self._of_node:
            if removed.attribute == attribute:
                return removed
        return None

    def _reference_key(self, key: Key) -> str:
        """A family has one reference, under its stem."""
        name = self._references.get(key)
        if name is None:
            name = key.family.removesuffix(".*") + REFERENCE_SUFFIX
            if is_credential(key):
                name = ""
            elif self._keys.named(name).treatment != REFERENCE:
                name = OTHER_CONTENT_REF
            self._references[key] = name
        return name

    def _ids(self, node: Node) -> list[tuple[str, str]]:
        ids = []
        for row in range(node.first, node.last):
            fact = self._batch.key(row).fact
            if fact and fact in _KIND_OF_ID:
                value = self._batch.value(row)
                if not _is_empty(value):
                    ids.append((_KIND_OF_ID[fact], str(value)))
        return ids
