"""Matches allowlist entries against resources, records and keys."""

from typing import final

from mypy_extensions import i64

from spanwarden.conventions import facts
from spanwarden.conventions.catalogue import NAMING, OWN
from spanwarden.conventions.classes import ALL, CLASSES, COUNTED_CLASSES, CREDENTIALS
from spanwarden.conventions.identity import Identity
from spanwarden.conventions.names import is_free_text
from spanwarden.conventions.patterns import Patterns
from spanwarden.otlp.wire.batch import Batch, Node
from spanwarden.otlp.wire.keys import Key
from spanwarden.redaction.limits import Limits
from spanwarden.redaction.policy import RECORD_CONDITIONS, SEVERITIES, SEVERITY_SYNONYMS, Allow


@final
class Place:
    """The record that a value belongs to, as the conditions of an entry see it."""

    def __init__(self, batch: Batch) -> None:
        self.identity = Identity(batch)
        self.record = batch.root
        """A span, log record, resource, scope or metric point."""
        self.genai = False
        self.is_log = False
        self.library = ""
        self._batch = batch

    def turn_to(self, record: Node, genai: bool, is_log: bool) -> None:
        self.record = record
        self.genai = genai
        self.is_log = is_log

    def logger(self) -> str:
        """A log record's logger. Most bridges make it the scope, and some an attribute."""
        if not self.record.traits & NAMING:
            return self.library
        self.identity.read(self.record)
        name = self.identity.text(facts.LOGGER)
        return self.library if name == "" or is_free_text(name) else name

    def value(self, condition: str) -> str:
        """What one of RECORD_CONDITIONS looks at. Empty if the record has no such thing."""
        if condition == "record":
            return "genai" if self.genai else "other"
        if condition == "logger":
            return self.logger() if self.is_log else ""
        if condition == "severity":
            return self._severity() if self.is_log else ""
        self.identity.read(self.record)
        return self.identity.text(facts.AGENT if condition == "agent" else facts.TOOL)

    def _severity(self) -> str:
        number, word = self._batch.severity(self.record)
        if 0 < number <= 4 * len(SEVERITIES):
            return SEVERITIES[(number - 1) // 4]
        return SEVERITY_SYNONYMS.get(word.lower(), word.lower())


@final
class AllowRule:
    """An entry of the allowlist, ready to be matched."""

    def __init__(self, number: int, allow: Allow) -> None:
        self.number: i64 = number
        """The opening under which its uses are counted."""
        self.allow = allow
        self.limits = Limits(allow.mask, allow.max_length, allow.detect) if allow.limited else None
        self._until = allow.until
        self._keys = Patterns([name for name in allow.content if name != ALL and name not in CLASSES])
        self._classes = [
            name in allow.content or (ALL in allow.content and name != CREDENTIALS)
            for name in COUNTED_CLASSES
        ]
        conditions = [(name, Patterns(values)) for name, values in allow.when.items()]
        self._on_resource = [pair for pair in conditions if pair[0] not in RECORD_CONDITIONS]
        self._on_record = [pair for pair in conditions if pair[0] in RECORD_CONDITIONS]

    def fits_resource(self, batch: Batch, identity: Identity, resource: Node, now: float) -> bool:
        if self._until is not None and now >= self._until:
            return False
        identity.read(resource)
        return all(
            values.match(_resource_value(batch, identity, resource, name))
            for name, values in self._on_resource
        )

    def fits(self, place: Place, key: Key, content_class: i64) -> bool:
        """Whether the entry is for this value, given that it fits the resource."""
        if not self.covers(key, content_class):
            return False
        for name, values in self._on_record:  # noqa: SIM110 - compiled, a loop is quicker than a generator
            if not values.match(place.value(name)):
                return False
        return True

    def covers(self, key: Key, content_class: i64) -> bool:
        return key.treatment != OWN and (self._classes[content_class] or self._keys.match(key.name))


def fitting(
    entries: list[AllowRule], batch: Batch, identity: Identity, resource: Node, now: float
) -> list[AllowRule]:
    return [entry for entry in entries if entry.fits_resource(batch, identity, resource, now)]


def _resource_value(batch: Batch, identity: Identity, resource: Node, name: str) -> str:
    if name == "service":
        return identity.service()
    if name == "environment":
        return identity.text(facts.ENVIRONMENT)
    row = batch.find(resource, name)
    value = batch.value(row) if row >= 0 else ""
    return str(value).lower() if isinstance(value, bool) else str(value)
