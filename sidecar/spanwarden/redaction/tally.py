"""The running totals of what redaction did: keys, classes and shapes, never values."""

import json
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from spanwarden.conventions.catalogue import BY_EVENT, BY_OPERATION, FREE_TEXT_FAMILY, describe
from spanwarden.conventions.classes import CLASSES, COUNTED_CLASSES, CREDENTIALS, UNKNOWN
from spanwarden.conventions.shown import FREE_TEXT, shown_key, shown_name
from spanwarden.otlp.wire.batch import LOW_HALF
from spanwarden.otlp.wire.index import BODY_KEY
from spanwarden.otlp.wire.keys import Key
from spanwarden.redaction.counts import (
    ACTION_SHIFT,
    ACTIONS,
    CLASS_MASK,
    FIRST_ENTRY,
    NOTHING,
    OBSERVE,
    OPENING_SHIFT,
    OPENINGS,
    ORDINARY_RECORDS,
    SECRETS,
    Counts,
    SourceCounts,
)
from spanwarden.redaction.policy import KEY_PREFIX, Allow
from spanwarden.redaction.signs import Survey
from spanwarden.redaction.value_shapes import IN_CONTENT, NUMBER, SENSITIVE, TOKEN, is_plain_word, shape_of

OVERFLOW: Final = "_other"
RESOURCE: Final = "(resource)"
"""Stands for the library of a value that lies on a resource."""

# Telemetry chooses these names, so each table has a cap; what comes after it is counted under OVERFLOW.
MAX_SERVICES: Final = 1000
MAX_SOURCES: Final = 4000
MAX_KEYS: Final = 10_000
MAX_KEYS_OF_SOURCE: Final = 500
_MAX_NAME_LENGTH: Final = 128
# A shape is taken from a key's first values, and then from one in this many.
_FIRST_SHAPES: Final = 32
_SHAPE_INTERVAL: Final = 1024
# A new key's tokens are looked for in their request's content, for this many bytes a request. The later a
# token, the smaller its request must be.
_MAX_SEARCHED_BYTES: Final = 16 << 20

_OTHER_KEYS: Final = describe(OVERFLOW)
_FREE_TEXT_KEYS: Final = describe("this key is free text")
_UNKNOWN: Final[i64] = COUNTED_CLASSES.index(UNKNOWN)


@final
class Removal:
    """A key, or family of keys, that the default policy takes from one service's library or logger."""

    def __init__(
        self, service: str, library: str, is_logger: bool, key: Key, note: i64, opening: str
    ) -> None:
        self.service = service
        self.library = library
        self.is_logger = is_logger
        self.key = shown_key(key)
        self.is_body = key.name == BODY_KEY
        self.note = note
        self.content_class = COUNTED_CLASSES[note & CLASS_MASK]
        self.action = ACTIONS[note >> ACTION_SHIFT & CLASS_MASK]
        self.passed_by = opening
        """The part of the configuration that let these values pass all the same, if one did."""
        self.count: i64 = 0
        self.reported: i64 = 0
        """How much of `count` the report has taken."""
        self.shapes: i64 = 0
        self.kept_by = config_line(service, library if is_logger else "", key, self.key)
        """The configuration that would let it through for this service and logger alone, if there is any."""
        self.sibling: Removal | None = None
        """The same key with another class, action or opening."""


def config_line(service: str, logger: str, key: Key, shown: str) -> str:
    """The setting that lets a key pass for one service and logger. Empty if they have no name to go by."""
    nameless = shown in (SECRETS.name, ORDINARY_RECORDS.name, FREE_TEXT_FAMILY, OVERFLOW)
    if nameless or logger in (FREE_TEXT, OVERFLOW):
        return ""
    content_class = COUNTED_CLASSES[key.content]
    by_class = content_class in CLASSES and not key.traits & (BY_EVENT | BY_OPERATION)
    # A family of credentials is wide, and the user means only the one header.
    exact = content_class == CREDENTIALS and "*" not in key.name and shown_name(key.name) == key.name
    name = key.name if exact else key.family
    content = (
        content_class if by_class else _quoted(name if "." in name or "*" in name else KEY_PREFIX + name)
    )
    when = f"service: {exact_pattern(service)}"
    if logger:
        when += f", logger: {exact_pattern(logger)}"
    return f"redaction: {{allow: [{{content: [{content}], when: {{{when}}}}}]}}"


def exact_pattern(name: str) -> str:
    """A sender's `*` would match every other service, so the hint has a look-alike that matches none."""
    return _quoted(name.replace("*", "\N{ASTERISK OPERATOR}"))


def _quoted(text: str) -> str:
    return json.dumps(text.replace("${", "$${"))


@final
class _Source:
    """The removals of one service's library or logger."""

    def __init__(self, service: str, library: str, is_logger: bool) -> None:
        self.service = service
        self.library = library
        self.is_logger = is_logger
        self.by_key: dict[str, Removal] = {}


@final
class Tally:
    """The running totals of all accepted requests."""

    def __init__(self, allowlist: tuple[Allow, ...] = ()) -> None:
        self.allowlist = allowlist
        self.detected: dict[str, int] = {}
        self.trusted_calls: dict[str, int] = {}
        self.survey = Survey()
        self.rows: list[Removal] = []
        """Those of values that were taken out, and of values that the configuration let pass."""
        self._by_service: dict[str, vec[i64]] = {}
        self._sources: dict[tuple[str, str, bool], _Source] = {}
        self._announced = 0
        self._may_search: i64 = 0
        self._gained: list[Removal] = []

    def configure(self, allowlist: tuple[Allow, ...]) -> None:
        self.allowlist = allowlist

    def add(self, counts: Counts) -> None:
        self._may_search = _MAX_SEARCHED_BYTES
        for source in counts.sources:
            self._add_source(counts, source)
        for activity in counts.activities:
            self.survey.add(self._service(activity.service), activity)
        for kind, matches in counts.detected.items():
            self.detected[kind] = self.detected.get(kind, 0) + matches
        for service, calls in counts.trusted_calls.items():
            service = self._service(service)
            self.trusted_calls[service] = self.trusted_calls.get(service, 0) + calls

    def _service(self, name: str) -> str:
        name = name[:_MAX_NAME_LENGTH]
        if name not in self._by_service:
            name = name if len(self._by_service) < MAX_SERVICES else OVERFLOW
            self._by_service.setdefault(name, vec[i64]([0] * len(COUNTED_CLASSES)))
        return name

    def _source(self, service: str, library: str, is_logger: bool) -> _Source:
        source = self._sources.get((service, library, is_logger))
        if source is None:
            shown = library if library == RESOURCE else shown_name(library)
            if len(self._sources) >= MAX_SOURCES and (service, shown, is_logger) not in self._sources:
                shown = OVERFLOW
            source = self._sources.setdefault((service, shown, is_logger), _Source(service, shown, is_logger))
        return source

    def _add_source(self, counts: Counts, notes: SourceCounts) -> None:
        service = self._service(notes.service)
        by_class = self._by_service[service]
        source = self._source(service, notes.library, notes.is_logger)
        for at in range(len(notes.notes)):
            note, key = notes.notes[at], notes.keys[at]
            if note >> OPENING_SHIFT == NOTHING:
                by_class[note & CLASS_MASK] += 1
            removal = source.by_key.get(key.family)
            # An entry's number means another entry after a reload, so its name is compared too.
            if removal is None or removal.note != note or note >> OPENING_SHIFT >= FIRST_ENTRY:
                removal = self._find(source, key, note, counts.openings[note >> OPENING_SHIFT])
            if removal.count == removal.reported:
                self._gained.append(removal)
            removal.count += 1
            self._note_shape(removal, counts, notes.extents[at])

    def _note_shape(self, removal: Removal, counts: Counts, extent: i64) -> None:
        start, end = extent >> 32, extent & LOW_HALF
        if extent == 0:
            return
        due = removal.count <= _FIRST_SHAPES or removal.count & _SHAPE_INTERVAL - 1 == 0
        # One sentence must be enough to stop `keep` from being suggested, so here no value goes unseen.
        keepable = removal.note & CLASS_MASK == _UNKNOWN and removal.shapes & ~(NUMBER | TOKEN) == 0
        if due or (keepable and not is_plain_word(counts.data, start, end)):
            shape = shape_of(counts.data, start, end)
            reserve = len(counts.data) * (removal.count - 1) * removal.count
            if keepable and shape == TOKEN and removal.count <= _FIRST_SHAPES and self._may_search > reserve:
                self._may_search -= len(counts.data)
                shape |= IN_CONTENT if counts.is_in_content(start, end) else 0
            if keepable and shape in (NUMBER, TOKEN) and counts.is_real_id(start, end):
                shape |= SENSITIVE
            removal.shapes |= shape

    def _find(self, source: _Source, key: Key, note: i64, opening: str) -> Removal:
        last: Removal | None = None
        removal = source.by_key.get(key.family)
        while removal is not None:
            if removal.note == note and removal.passed_by == opening:
                return removal
            last, removal = removal, removal.sibling
        if last is None and key is not _OTHER_KEYS:
            if shown_key(key) != key.family:
                return self._find(source, _FREE_TEXT_KEYS, note, opening)
            if len(self.rows) >= MAX_KEYS or len(source.by_key) >= MAX_KEYS_OF_SOURCE:
                return self._find(self._source(source.service, OVERFLOW, False), _OTHER_KEYS, note, opening)
        added = Removal(source.service, source.library, source.is_logger, key, note, opening)
        self.rows.append(added)
        if last is None:
            source.by_key[key.family] = added
        else:
            last.sibling = added
        return added

    def by_class(self) -> dict[tuple[str, str], int]:
        """How many values were taken out, for each class and service that has any."""
        return {
            (name, service): counts[at]
            for service, counts in self._by_service.items()
            for at, name in enumerate(COUNTED_CLASSES)
            if counts[at]
        }

    def passed(self) -> dict[tuple[str, str], int]:
        """How many values the configuration let pass, for each opening and service that has any."""
        totals: dict[tuple[str, str], int] = {}
        for row in self.rows:
            if row.passed_by != "":
                totals[row.passed_by, row.service] = totals.get((row.passed_by, row.service), 0) + row.count
        return totals

    @property
    def uses(self) -> list[int]:
        """How many values each entry of the allowlist has let through."""
        passed = self.passed()
        labels = [allow.label for allow in self.allowlist]
        return [sum([n for (opening, _), n in passed.items() if opening == label]) for label in labels]

    def removals(self) -> list[Removal]:
        """What was taken out, and what would have been if its service were not observed."""
        return [row for row in self.rows if row.passed_by in ("", OPENINGS[OBSERVE])]

    def take_gains(self) -> list[tuple[Removal, int]]:
        """The rows that have grown since the last call, and by how much."""
        gains: list[tuple[Removal, int]] = [(row, row.count - row.reported) for row in self._gained]
        for row in self._gained:
            row.reported = row.count
        self._gained = []
        return gains

    def take_new_removals(self) -> list[Removal]:
        """What was taken out for the first time since the last call."""
        new = [row for row in self.rows[self._announced :] if row.passed_by == ""]
        self._announced = len(self.rows)
        return new
