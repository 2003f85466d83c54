"""The default policy for one value, before the user's `keep`, `allow` and `trust` are looked at.

An outcome is None to keep the value, REMOVE, or the encoded value to put in its place.
"""

from typing import Final, final

from librt.strings import read_f64_le
from mypy_extensions import i64

from spanwarden.conventions import catalogue, facts, keys, shapes
from spanwarden.conventions.classes import COUNTED_CLASSES, ERROR_TEXT
from spanwarden.conventions.identity import Identity
from spanwarden.conventions.names import (
    OTHER,
    WITHHELD_TEXT,
    is_error_text,
    is_free_text,
    is_short_value,
    safe_value,
)
from spanwarden.conventions.shapes import MAX_HARMLESS_NUMBER, MAX_TOKEN_LENGTH
from spanwarden.otlp.wire import values
from spanwarden.otlp.wire.batch import TEXTS, Batch, Node
from spanwarden.otlp.wire.keys import Key, ValueCache
from spanwarden.otlp.wire.primitives import read_extent, read_varint
from spanwarden.otlp.wire.values import (
    encode_string,
    encode_value,
    kind_of,
    read_items,
    read_string,
    read_text,
)
from spanwarden.redaction.messages import Templates
from spanwarden.redaction.stacks import keep_frames
from spanwarden.redaction.statements import mask_graphql, mask_statement
from spanwarden.redaction.urls import MASK, mask_query, mask_reference, mask_url

WITHHELD: Final = encode_value(WITHHELD_TEXT)
REMOVE: Final = b""
"""The outcome that takes the whole attribute out."""

# What becomes of a value whose key no dialect knows, by where it stands.
OPEN: Final = 0
"""It stays: in a kept map, or with `records: genai` on an ordinary record."""
SHORT: Final = 1
"""It stays unless it is prose: on a resource, a scope or a metric."""
GUARDED: Final = 2
"""It stays only if it has the shape of metadata: on a span or a log record."""

_CONTEXT_BITS: Final = (1 << 60) - 1
_OTHER: Final = encode_value(OTHER)
_MASKED: Final = encode_value(MASK)
_ERROR_TEXT: Final[i64] = COUNTED_CLASSES.index(ERROR_TEXT)


@final
class Defaults:
    def __init__(self, batch: Batch, identity: Identity, templates: Templates, cache: ValueCache) -> None:
        self._cache = cache
        self._templates = templates
        self.library = ""
        """The name of the scope that the values are in."""
        self._batch = batch
        self._data = batch.data
        self._identity = identity

    def outcome(self, node: Node, key: Key, start: i64, end: i64, guard: i64) -> bytes | None:
        treatment = key.treatment
        if treatment == catalogue.CONTENT:
            return self._error_text(start, end) if key.content == _ERROR_TEXT else REMOVE
        if treatment == catalogue.OWN:
            return None if self.is_harmless(start, end) else REMOVE
        if treatment > catalogue.CONTENT:
            return self._masked(node, key, start, end, guard)
        if guard == OPEN:
            return None
        if treatment == catalogue.METADATA or key.traits & catalogue.NAME:
            return self._metadata(key, start, end)
        if treatment == catalogue.FREE_TEXT_KEY:
            return REMOVE
        if treatment == catalogue.RECORD_CONTENT or key.traits & catalogue.PERSONAL:
            return WITHHELD
        if self.is_harmless(start, end):
            return None
        if treatment == catalogue.CODE:
            return None if self._is_label(key, start, end) else _OTHER
        if guard == SHORT:
            return self._short(key, start, end)
        stays = (
            self._is_label(key, start, end)
            if treatment == catalogue.LABEL
            else self._is_shaped(key, start, end)
        )
        return None if stays else WITHHELD

    def cause(self, text: str) -> str:
        """The words of the template that a message matches."""
        return self._templates.reduce(text)

    def context(self, node: Node, key: Key, guard: i64) -> i64:
        """A number for all that the outcome depends on besides the key and the value. It is not negative."""
        if key.treatment == catalogue.STATEMENT:
            self._identity.read(node)
            return i64(hash(self._identity.text(facts.DATABASE))) & _CONTEXT_BITS
        return (i64(hash(self.library)) ^ guard) & _CONTEXT_BITS if key.treatment == catalogue.CODE else guard

    def is_harmless(self, start: i64, end: i64) -> bool:
        """Whether the value is empty, a boolean, or a number too short to identify anyone."""
        kind = kind_of(self._data, start, end)
        if kind == values.INT:
            number = read_varint(self._data, start + 1, end)[0]
            return -MAX_HARMLESS_NUMBER < number < MAX_HARMLESS_NUMBER
        if kind == values.DOUBLE:
            return abs(read_f64_le(self._data, start + 1)) < MAX_HARMLESS_NUMBER
        return kind in (values.BOOL, values.EMPTY)

    def _short_text(self, start: i64, end: i64) -> str | None:
        """None unless the value is a string that is short enough to be metadata."""
        if kind_of(self._data, start, end) != values.STRING or end - start > 4 * MAX_TOKEN_LENGTH:
            return None
        start, end = read_extent(self._data, start + 1, end)
        return TEXTS.get(self._data, start, end)

    def _error_text(self, start: i64, end: i64) -> bytes:
        cause = self.cause(read_text(self._data, start, end))
        return encode_value(cause) if cause else REMOVE

    def _metadata(self, key: Key, start: i64, end: i64) -> bytes | None:
        kind = kind_of(self._data, start, end)
        if kind == values.ARRAY:
            items = [self._metadata(key, at, stop) for at, stop in read_items(self._data, start, end)]
            return None if items.count(None) == len(items) else WITHHELD
        if kind != values.STRING:
            opaque = kind == values.BYTES or (kind == values.MAP and key.traits & catalogue.NAME != 0)
            return WITHHELD if opaque else None
        text = read_text(self._data, start, end)
        safe = safe_value(key, text)
        if safe == text:
            return None
        # Nothing here has to tell users apart, and a digest of an e-mail address could be looked up.
        return WITHHELD if key.fact == facts.USER else encode_value(safe)

    def _is_label(self, key: Key, start: i64, end: i64) -> bool:
        text = self._short_text(start, end)
        if text is None:
            return False
        return not (is_error_text(text, self.library) if key.content == _ERROR_TEXT else is_free_text(text))

    def _is_shaped(self, key: Key, start: i64, end: i64) -> bool:
        """Whether both an unknown key and its value say that this is metadata."""
        if key.traits & catalogue.SAYS_CONTENT:
            return False
        if key.traits & catalogue.SAYS_METADATA:
            if kind_of(self._data, start, end) != values.STRING or end - start > 4 * MAX_TOKEN_LENGTH:
                return False
            text = read_text(self._data, start, end)  # An id would only push a name out of TEXTS.
            return shapes.is_token(text) or shapes.is_number(text)
        if end - start > shapes.MAX_NUMBER_LENGTH or key.traits & catalogue.IDENTIFIER:
            return False
        return shapes.is_number(read_text(self._data, start, end))

    def _short(self, key: Key, start: i64, end: i64) -> bytes | None:
        kind = kind_of(self._data, start, end)
        if key.traits & catalogue.HOLDS_CONTENT or kind == values.BYTES:
            return WITHHELD
        if kind == values.MAP:
            return None  # Each of its entries is decided by itself.
        if kind == values.ARRAY:
            for at, stop in read_items(self._data, start, end):
                if self._short(key, at, stop) is not None:
                    return WITHHELD
            return None
        if kind != values.STRING:
            number = values.read_value(self._data, start, end)
            return WITHHELD if shapes.has_personal_data(str(number).removesuffix(".0")) else None
        text = self._short_text(start, end)
        if text is None:
            return WITHHELD
        if "://" in text and " " not in text:
            masked = mask_url(text)
            return None if masked == text else encode_value(masked)
        return None if is_short_value(text) else WITHHELD

    def _masked(self, node: Node, key: Key, start: i64, end: i64, guard: i64) -> bytes | None:
        treatment = key.treatment
        if treatment == catalogue.PARAMETER:
            return _MASKED
        if kind_of(self._data, start, end) != values.STRING:
            return REMOVE
        if treatment == catalogue.STACK_TRACE:
            return self._frames(node, start, end)
        if treatment not in (catalogue.STATEMENT, catalogue.GRAPHQL):
            return self._masked_text(node, treatment, start, end, guard)
        # A program sends the same statements again and again, and masking one takes microseconds.
        context = ~self.context(node, key, guard)
        outcome = self._cache.get(key, context, self._data, start, end)
        if outcome is None:
            outcome = self._masked_text(node, treatment, start, end, guard)
            if outcome is not None:
                self._cache.put(key, context, self._data, start, end, outcome)
        return outcome

    def _frames(self, node: Node, start: i64, end: i64) -> bytes | None:
        stack, message = read_string(self._data, start, end), b""
        row = self._batch.find(node, keys.EXCEPTION_MESSAGE)
        if row >= 0:
            start, end = self._batch.value_extent(row)
            message = read_string(self._data, start, end)
        frames = keep_frames(stack, message)
        if frames == stack:
            return None
        return encode_string(frames) if frames else REMOVE

    def _masked_text(self, node: Node, treatment: i64, start: i64, end: i64, guard: i64) -> bytes | None:
        text = read_text(self._data, start, end)
        if treatment == catalogue.URL:
            masked = mask_url(text, guard != OPEN)
        elif treatment == catalogue.URL_QUERY:
            masked = mask_query(text)
        elif treatment == catalogue.STATEMENT:
            self._identity.read(node)
            masked = mask_statement(text, self._identity.text(facts.DATABASE))
        elif treatment == catalogue.GRAPHQL:
            masked = mask_graphql(text)
        else:
            masked = mask_reference(text)
        if masked == text:
            return None
        return encode_value(masked) if masked else REMOVE
