"""Decides what becomes of one value: the default policy, with the user's `keep`, `allow` and `trust` on top.

An outcome is None to keep the value, REMOVE, or the encoded value to put in its place.
"""

from typing import Final, final

from mypy_extensions import i64

from spanwarden.conventions import catalogue, facts
from spanwarden.conventions.catalogue import BY_EVENT, BY_OPERATION, CLASS_BY_EVENT, CLASS_BY_OPERATION, GENAI
from spanwarden.conventions.classes import COUNTED_CLASSES, CREDENTIALS, ERROR_TEXT
from spanwarden.conventions.identity import Identity
from spanwarden.conventions.names import is_genai_name
from spanwarden.otlp.wire import values
from spanwarden.otlp.wire.batch import Batch
from spanwarden.otlp.wire.keys import HAS_MAP, Key, KeyTable, ValueCache
from spanwarden.otlp.wire.primitives import read_extent
from spanwarden.otlp.wire.values import (
    encode_items,
    encode_pair,
    encode_value,
    kind_of,
    read_items,
    read_pair,
    read_text,
    read_value,
)
from spanwarden.redaction.allowlist import AllowRule, Place
from spanwarden.redaction.counts import DROP, KEEP, MASK, NOTHING, OBSERVE, SECRETS, WITHHOLD, Counts
from spanwarden.redaction.defaults import GUARDED, OPEN, REMOVE, WITHHELD, Defaults
from spanwarden.redaction.fields import KeptKeys
from spanwarden.redaction.limits import Limits
from spanwarden.redaction.long_text import let_others_run
from spanwarden.redaction.messages import Templates
from spanwarden.redaction.removed import ContentRecorder
from spanwarden.redaction.secrets import mask_secrets
from spanwarden.redaction.urls import mask_credentials, mask_url_secrets

_CLASS_NUMBERS: Final[dict[str, i64]] = {name: number for number, name in enumerate(COUNTED_CLASSES)}
_ERROR_TEXT: Final[i64] = COUNTED_CLASSES.index(ERROR_TEXT)
_CREDENTIALS: Final[i64] = COUNTED_CLASSES.index(CREDENTIALS)
# The longest dotted key that maps inside maps are taken to spell, as in {"gen_ai": {"input": {"messages": ...
_MAX_PATH: Final = 4
# What the cache knows of a value that stays: that it does so by default, or by `keep`.
_PASSES: Final = b"passes"
_KEPT: Final = b"kept"
# The slowest values take half a second a megabyte.
_BYTES_IN_A_TURN: Final = 32 << 10


@final
class Decisions:
    """The decisions for one request. The walk says where each value stands by setting the public fields."""

    def __init__(
        self, batch: Batch, keys: KeyTable, keep: KeptKeys, templates: Templates, cache: ValueCache
    ) -> None:
        self.place = Place(batch)
        self.identity: Identity = self.place.identity
        self.defaults = Defaults(batch, self.identity, templates, cache)
        self.counts = Counts(batch.data)
        self.node = batch.root
        """The record itself, or its event, link or exemplar."""
        self.rules: list[AllowRule] = []
        """The allowlist entries that fit the resource."""
        self.recorder: ContentRecorder | None = None
        """Is shown each value that is taken out."""
        self.guard: i64 = GUARDED
        """What becomes of an unknown key's value here."""
        self.trusted = False
        """Whether this is an ordinary record of a trusted service."""
        self.removed: i64 = 0
        """How many values the record has lost."""
        self._in_allowed = False
        self._data = batch.data
        self._keys = keys
        self._keep = keep
        self._cache = cache
        self._permits: i64 = 0
        self._kept: i64 = 0
        self._examined: i64 = 0

    def attribute(self, key: Key, start: i64, end: i64) -> bytes | None:
        treatment = key.treatment
        if treatment == catalogue.CONTENT and key.content != _ERROR_TEXT and self._has_no_openings():
            self._count(key, self.class_of(key), DROP, start, end)
            return REMOVE
        if treatment in (catalogue.RECORD_CONTENT, catalogue.CONTENT, catalogue.STACK_TRACE):
            return self._value(key, start, end, self.guard, None)
        if kind_of(self._data, start, end) != values.STRING:
            return self._value(key, start, end, self.guard, None)
        # Hosts, routes and types repeat. Those that the default policy passes are not examined again.
        context = self.defaults.context(self.node, key, self.guard) << 1 | i64(self.trusted)
        known = self._cache.get(key, context, self._data, start, end)
        if known is not None:
            if known is _KEPT:
                self._count_kept(key, start, end)
            return None
        permits, kept = self._permits, self._kept
        outcome = self._value(key, start, end, self.guard, None)
        if outcome is None and permits == self._permits:
            self._cache.put(key, context, self._data, start, end, _PASSES if kept == self._kept else _KEPT)
        return outcome

    def body(self, key: Key, start: i64, end: i64) -> bytes | None:
        """The outcome for a log record's body."""
        self._note_work(end - start)
        carries_exception = self.place.record.traits & catalogue.EXCEPTION != 0
        if self.trusted or (self.guard == OPEN and not carries_exception):
            return self._passing(key, start, end, OPEN, [])
        if start == end:
            return None
        cause = "" if self._is_message_event() else self.defaults.cause(read_text(self._data, start, end))
        default = encode_value(cause) if cause else WITHHELD
        if self._equals(start, end, default) or self._equals(start, end, WITHHELD):
            return None
        content_class = _ERROR_TEXT if carries_exception else self.class_of(key)
        return self._settle(key, content_class, start, end, default, None)

    def text(self, key: Key, text: str, default: str) -> str:
        """What to write for a name or a status message, which by default gives way to `default`."""
        self._note_work(len(text))
        if text == default:
            return text
        outcome = default
        if self.trusted:
            return self._without_secrets(key, text)
        action: i64 = DROP if default == "" else MASK if key.content == _ERROR_TEXT else WITHHOLD
        opening = self._opening(key, key.content, action, 0, 0)
        if opening == OBSERVE:
            outcome = self._without_secrets(key, text)
        elif opening != NOTHING:
            passing = self._without_secrets(key, text)
            limits = self._limits(key, key.content)
            limited = passing if limits is None else self._limited(limits, key, key.content, passing)
            if limited is passing:
                return passing
            outcome = limited if isinstance(limited, str) else default
        recorder = self.recorder
        if recorder is not None and recorder.wants(self.place, key, key.content):
            recorder.add(self.place.record, self.node, key, "", key.content, text)
        return outcome

    def permit(self, key: Key, content_class: i64) -> AllowRule | None:
        for rule in self.rules:
            if rule.fits(self.place, key, content_class):
                return rule
        return None

    def class_of(self, key: Key) -> i64:
        name: str | None = None
        if key.traits & BY_OPERATION:
            self.identity.read(self.place.record)
            name = CLASS_BY_OPERATION[key.family].get(self.identity.kind())
        elif key.traits & BY_EVENT:
            name = CLASS_BY_EVENT.get(self._event())
        return key.content if name is None else _CLASS_NUMBERS[name]

    def _note_work(self, size: i64) -> None:
        """Lets the event loop run now and then, while a large request is redacted in another thread."""
        self._examined += size
        if self._examined >= _BYTES_IN_A_TURN:
            self._examined = 0
            let_others_run()

    def _has_no_openings(self) -> bool:
        """Whether content simply goes, as it does with no configuration."""
        return len(self.rules) == 0 and self.recorder is None and not self.trusted

    def _event(self) -> str:
        self.identity.read(self.node)
        return self.node.name or self.identity.text(facts.EVENT)

    def _is_message_event(self) -> bool:
        """Whether a log's body is known to be content, so that not even a template's words may show."""
        return self.place.genai and is_genai_name(self._event())

    def _value(self, key: Key, start: i64, end: i64, guard: i64, path: list[str] | None) -> bytes | None:
        self._note_work(end - start)
        outcome: bytes | None = None
        if key.traits & GENAI:
            guard = GUARDED
            outcome = self.defaults.outcome(self.node, key, start, end, guard)
        elif not self.trusted or key.content == _CREDENTIALS or key.treatment == catalogue.OWN:
            outcome = self.defaults.outcome(self.node, key, start, end, guard)
        elif key.traits & catalogue.SECRET and not self.defaults.is_harmless(start, end):
            outcome = WITHHELD
        if outcome is None:
            return None if self._was_examined(key, guard) else self._passing(key, start, end, guard, path)
        if key.treatment <= catalogue.RECORD_CONTENT and not self._keep.is_empty:
            name = ".".join(path) if path else key.name
            if key.treatment <= catalogue.LABEL and (
                self._keep.patterns.match(key.name) or self._keep.patterns.match(name)
            ):
                self._count_kept(key, start, end)
                return self._passing(key, start, end, OPEN, path)
            if self._keep.names_fields_of(name):
                value = read_value(self._data, start, end)
                fields = self._keep.fields(name, value)
                if fields is not None:
                    if fields == value:
                        self._count_kept(key, start, end)
                        return None
                    outcome = encode_value(fields)
        if outcome and self._equals(start, end, outcome):
            return None
        return self._settle(key, self.class_of(key), start, end, outcome, path)

    def _was_examined(self, key: Key, guard: i64) -> bool:
        """Whether a value that the default policy passes here is sure to hold no secret."""
        by_value = key.treatment in (catalogue.UNLISTED, catalogue.LABEL, catalogue.CODE)
        return by_value and guard == GUARDED and not self.trusted and not key.traits & catalogue.NAME

    def _settle(
        self, key: Key, content_class: i64, start: i64, end: i64, default: bytes, path: list[str] | None
    ) -> bytes | None:
        """The outcome for a value that by default does not stay as it is."""
        outcome = default
        opening = self._opening(key, content_class, _action(key, default), start, end)
        if opening == OBSERVE:
            return self._observed(key, content_class, start, end, path)
        if opening != NOTHING:
            allowed = self._allowed(key, start, end, path)
            limits = self._limits(key, content_class)
            if limits is None:
                return allowed
            value = read_value(allowed, 0, len(allowed)) if allowed else read_value(self._data, start, end)
            limited = self._limited(limits, key, content_class, value)
            if limited is value:
                return allowed
            if limited is not None:
                outcome = encode_value(limited)
        self._record(key, content_class, start, end, path)
        return outcome

    def _observed(
        self, key: Key, content_class: i64, start: i64, end: i64, path: list[str] | None
    ) -> bytes | None:
        """The value passes, and the vault gets just what it would have got had the value been taken out."""
        self._record(key, content_class, start, end, path)
        recorder, self.recorder = self.recorder, None
        outcome = self._allowed(key, start, end, path)
        self.recorder = recorder
        return outcome

    def _record(self, key: Key, content_class: i64, start: i64, end: i64, path: list[str] | None) -> None:
        recorder = self.recorder
        if recorder is not None and recorder.wants(self.place, key, content_class):
            nested = ".".join(path) if path else ""
            value = read_value(self._data, start, end)
            recorder.add(self.place.record, self.node, key, nested, content_class, value)

    def _opening(self, key: Key, content_class: i64, action: i64, start: i64, end: i64) -> i64:
        """The number of the entry that lets the value pass, or NOTHING if it has to go. Counts either."""
        rule = self.permit(key, content_class)
        if rule is None:
            self._count(key, content_class, action, start, end)
            return NOTHING
        self._permits += 1
        self.counts.count(key, content_class, action, rule.number, start, end)
        return rule.number

    def _count(self, key: Key, content_class: i64, action: i64, start: i64, end: i64) -> None:
        self.counts.count(key, content_class, action, NOTHING, start, end)
        self.removed += 1

    def _count_kept(self, key: Key, start: i64, end: i64) -> None:
        self.counts.count(key, key.content, WITHHOLD, KEEP, start, end)
        self._kept += 1

    def _limits(self, key: Key, content_class: i64) -> Limits | None:
        """Masking wins over keeping, so the limits of every entry that fits apply."""
        limits: Limits | None = None
        for rule in self.rules:
            own = rule.limits
            if own is not None and rule.fits(self.place, key, content_class):
                limits = own if limits is None else limits.joined(own)
        return limits

    def _limited(self, limits: Limits, key: Key, content_class: i64, value: object) -> object:
        """The same object if the limits leave it alone. Counts it if they do not."""
        limited = limits.apply(value, key.name, self.counts.detected, self._may_hold_secrets(key))
        if limited is not value:
            self._count(key, content_class, MASK, 0, 0)
        return limited

    def _allowed(self, key: Key, start: i64, end: i64, path: list[str] | None) -> bytes | None:
        """Allowed content passes whole, but for the credentials inside it."""
        outer, self._in_allowed = self._in_allowed, True
        outcome = self._passing(key, start, end, OPEN, path)
        self._in_allowed = outer
        return outcome

    def _passing(self, key: Key, start: i64, end: i64, guard: i64, path: list[str] | None) -> bytes | None:
        """The outcome for a value that stays: its texts lose their secrets, and its maps are looked into."""
        kind = kind_of(self._data, start, end)
        if kind == values.STRING:
            return self._passing_text(key, start, end)
        if kind not in (values.ARRAY, values.MAP):
            return None
        if kind == values.MAP and not self.node.traits & HAS_MAP:
            return None
        within = [key.name] if path is None else path
        items = read_items(self._data, start, end)
        outcomes = [
            self._pair(at, stop, guard, within)
            if kind == values.MAP
            else self._passing(key, at, stop, guard, within)
            for at, stop in items
        ]
        if outcomes.count(None) == len(outcomes):
            return None
        kept = [
            self._data[at:stop] if outcome is None else outcome
            for (at, stop), outcome in zip(items, outcomes, strict=True)
            if outcome != REMOVE
        ]
        return encode_items(kind, kept)

    def _passing_text(self, key: Key, start: i64, end: i64) -> bytes | None:
        # The default policy has vouched for the value, or a message passes as it was said.
        vouched = not (self.trusted or self._in_allowed) and key.treatment >= catalogue.CONTENT
        if vouched or (not self._may_hold_secrets(key) and self._data.find(b"@", start, end) < 0):
            return None
        self._note_work(end - start)
        text = read_text(self._data, start, end)
        masked = self._without_secrets(key, text)
        return None if masked is text else encode_value(masked)

    def _may_hold_secrets(self, key: Key) -> bool:
        """False for messages, statements and a credential that is allowed by its key."""
        if key.treatment in (catalogue.STATEMENT, catalogue.REFERENCE) or key.content == _CREDENTIALS:
            return False
        if key.traits & BY_EVENT:
            return not self._is_message_event()
        if key.treatment == catalogue.CONTENT:
            return key.content == _ERROR_TEXT or not key.traits & GENAI
        return key.treatment != catalogue.METADATA or key.traits & catalogue.NAME == 0

    def _without_secrets(self, key: Key, text: str) -> str:
        """The same object if the text has none. A URL's user and password never pass, whatever the key."""
        if key.treatment in (catalogue.URL, catalogue.URL_QUERY) or key.name == catalogue.URL_FRAGMENT:
            masked = mask_url_secrets(text)
        elif self._may_hold_secrets(key):
            masked = mask_secrets(text)
        else:
            masked = (
                text
                if key.content == _CREDENTIALS or key.treatment == catalogue.REFERENCE
                else mask_credentials(text)
            )
        if masked == text:
            return text
        self._count(SECRETS, _CREDENTIALS, MASK, 0, 0)
        return masked

    def _equals(self, start: i64, end: i64, value: bytes) -> bool:
        """Compares with a string as we write it; other writers may pad its length."""
        if kind_of(self._data, start, end) != values.STRING or not 0 <= end - start - len(value) <= 4:
            return False
        start, end = read_extent(self._data, start + 1, end)
        at, stop = read_extent(value, 1, len(value))
        return end - start == stop - at and value.endswith(self._data[start:end])

    def _pair(self, start: i64, end: i64, guard: i64, path: list[str]) -> bytes | None:
        key_start, key_end, start, end = read_pair(self._data, start, end)
        own_key = self._keys.get(self._data, key_start, key_end)
        path = [*path[1 - _MAX_PATH :], own_key.name]
        key = self._spelled(path) or own_key
        if self._in_allowed and key.content != _CREDENTIALS:
            outcome = self._passing(key, start, end, OPEN, path)
        else:
            outcome = self._value(key, start, end, guard, path)
        return encode_pair(own_key.raw, outcome) if outcome else outcome

    def _spelled(self, path: list[str]) -> Key | None:
        """The catalogued key that the last few nested keys spell together, if there is one."""
        for first in range(len(path) - 1):
            key = self._keys.named(".".join(path[first:]))
            if key.treatment >= catalogue.CONTENT or key.treatment == catalogue.METADATA:
                return key
        return None


def _action(key: Key, outcome: bytes) -> i64:
    """What the report calls an outcome. A stand-in withholds the whole of a name."""
    if len(outcome) == 0:
        return DROP
    replaced = key.treatment == catalogue.CODE or key.traits & catalogue.NAME != 0
    return WITHHOLD if outcome is WITHHELD or replaced else MASK
