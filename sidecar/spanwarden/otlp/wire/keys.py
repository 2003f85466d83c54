"""Turns the bytes of a repeated string into one shared object, without allocating anything."""

from collections.abc import Callable
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from spanwarden.otlp.wire.search import equal, slot_hash

# The traits that the index itself knows. Higher layers define the other bits.
UNREAD: Final = 1
"""The value is never forwarded, so its text need not be checked."""
HAS_MAP: Final = 2
"""Set on a node that has a map among its values."""
HAS_TEXT: Final = 4
"""Set on a node that has a value which is read, and is more than one short word or a number."""

# Real traffic has a few hundred keys. The rest is room, so that two busy ones seldom share a slot.
_KEY_SLOTS: Final = 1 << 13
# Past this many distinct keys the table starts afresh, so that made-up keys cannot fill the memory.
_MAX_KEYS: Final = 1 << 15
# Longer strings are no keys or names that repeat, and would make the table's size unbounded.
_MAX_LENGTH: Final = 256


@final
@mypyc_attr(acyclic=True)
class Key:
    """An attribute key or a name, with what a higher layer has worked out about it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.raw = name.encode()
        self.traits: i64 = 0
        self.treatment: i64 = 0
        self.content: i64 = 0
        self.fact: i64 = 0
        self.rank: i64 = 0
        self.family = name
        self.withheld = b""
        """The attribute as it was last written with its value withheld."""


@final
class KeyTable:
    def __init__(self, describe: Callable[[str], Key]) -> None:
        self.described: i64 = 0
        """How often a key was not in the table."""
        self._describe = describe
        self._known: dict[bytes, Key] = {}
        self._slots = vec[Key]([describe("")] * _KEY_SLOTS)

    def get(self, data: bytes, start: i64, end: i64) -> Key:
        """Raises UnicodeDecodeError if the bytes are not UTF-8."""
        slot = slot_hash(data, start, end) & _KEY_SLOTS - 1
        key = self._slots[slot]
        if not equal(key.raw, data, start, end):
            key = self._look_up(data[start:end])
            if end - start <= _MAX_LENGTH:
                self._slots[slot] = key
        return key

    def named(self, name: str) -> Key:
        return self._look_up(name.encode())

    def _look_up(self, raw: bytes) -> Key:
        key = self._known.get(raw)
        if key is None:
            key = self._describe(raw.decode())
            self.described += 1
            if len(self._known) >= _MAX_KEYS:
                self._known.clear()
            if len(raw) <= _MAX_LENGTH:
                self._known[raw] = key
        return key


@final
class TextTable:
    """Shares the strings that repeat from span to span. One that does not is soon overwritten."""

    def __init__(self, bits: i64) -> None:
        self._mask: i64 = (1 << bits) - 1
        self._raw = vec[bytes]([b""] * (1 << bits))
        self._texts = vec[str]([""] * (1 << bits))

    def get(self, data: bytes, start: i64, end: i64) -> str:
        """Raises UnicodeDecodeError if the bytes are not UTF-8."""
        slot = slot_hash(data, start, end) & self._mask
        # Two threads share a table. They switch only at calls, so none may come between a slot's halves.
        raw, text = self._raw[slot], self._texts[slot]
        if equal(raw, data, start, end):
            return text
        raw = data[start:end]
        text = raw.decode()
        if end - start <= _MAX_LENGTH:
            self._raw[slot] = raw
            self._texts[slot] = text
        return text


@final
class ValueCache:
    """Remembers a result for recent attributes, by their bytes and a number for their context."""

    def __init__(self, bits: i64, max_length: i64) -> None:
        self._mask: i64 = (1 << bits) - 1
        self._max_length = max_length
        self._keys = vec[Key]([Key("")] * (1 << bits))
        self._contexts = vec[i64]([0] * (1 << bits))
        self._values = vec[bytes]([b""] * (1 << bits))
        self._results = vec[bytes]([b""] * (1 << bits))

    def get(self, key: Key, context: i64, data: bytes, start: i64, end: i64) -> bytes | None:
        if end - start > self._max_length:
            return None
        slot = self._slot(key, context, data, start, end)
        same_key = self._keys[slot] is key and self._contexts[slot] == context
        return self._results[slot] if same_key and equal(self._values[slot], data, start, end) else None

    def put(self, key: Key, context: i64, data: bytes, start: i64, end: i64, result: bytes) -> None:
        if end - start <= self._max_length:
            slot = self._slot(key, context, data, start, end)
            self._keys[slot] = key
            self._contexts[slot] = context
            self._values[slot] = data[start:end]
            self._results[slot] = result

    def _slot(self, key: Key, context: i64, data: bytes, start: i64, end: i64) -> i64:
        return slot_hash(data, start, end) + len(key.raw) + (context & 0xFF) & self._mask
