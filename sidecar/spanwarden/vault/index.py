"""The links by which content is found: from an id to a trace, and from a trace to a pack.

One write puts all its links in one object at the top level. When many have gathered there, their links move
down into 16 folders by the first digit of their key, and later into 256 by the first two. A search for one
key reads three folders: a few hundred objects, and one more for each 16,000 writes that the vault holds.
Moving costs seven writes in a hundred.

Links are written below before they are deleted above, and a search goes from the top down. So it misses none,
however many replicas move links at once. It may find one twice.
"""

import hashlib
import random
import struct
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple
from zlib import crc32

from spanwarden.vault.names import INDEX, is_partial
from spanwarden.vault.store import Store

_LINK = struct.Struct(">16s16s16s?d")
_CHECKSUM_SIZE = 4
_DIGITS = "0123456789abcdef"
_DEEPEST = 2
# How many objects make a folder full, at the top and one level down. Moving takes 16 writes.
_FULL = (256, 64)
# A listing costs as much as a write, so a writer looks only now and then.
_WRITES_BETWEEN_LOOKS = 64
# These two bound the memory that reading and moving take.
_READS_AT_ONCE = 32
_MOVED_AT_ONCE = 4 << 20


class Link(NamedTuple):
    """A link from a hashed id to a hashed trace or, with `to_pack`, from a hashed trace to a pack."""

    key: str
    target: str
    masked_id: bytes = b""
    to_pack: bool = False
    written: float = 0
    """By the store's clock. Until a link is first moved, it stores 0 and has the time of its object."""


class Index:
    """Methods block, and raise StoreError."""

    def __init__(self, store: Store) -> None:
        self.damaged: set[str] = set()
        """The objects whose checksum was found wrong. Their links are still used, and they are left alone."""
        self._store = store
        # A random start keeps replicas from looking together, and lets short runs do their share.
        self._writes = random.randrange(_WRITES_BETWEEN_LOOKS)

    def add(self, links: list[Link]) -> None:
        if links:
            self._write({"": _rows(links)})
            self._writes += 1

    def find(self, keys: Collection[str]) -> list[Link]:
        """The links that lead from these hashed ids or traces."""
        return [link for _, links in self._search(keys) for link in links if link.key in keys]

    def links(self) -> Iterator[Link]:
        for _, links in self._search(None):
            yield from links

    def drop(self, unwanted: Callable[[Link], bool], keys: Collection[str] | None = None) -> None:
        """Deletes links, among those of `keys` if given. An object keeps its name, so no search misses it."""
        for name, links in self._search(keys):
            kept = [link for link in links if not unwanted(link)]
            if len(kept) == len(links) or name in self.damaged:
                continue
            if kept:
                self._store.write({name: _sealed(_rows(kept))})
            else:
                self._store.remove([name])

    @property
    def may_be_full(self) -> bool:
        return self._writes >= _WRITES_BETWEEN_LOOKS

    def compact(self) -> None:
        """Moves the links of the top level down if it is full, and then those of one folder below."""
        self._writes = 0
        for prefix in ("", random.choice(_DIGITS)):
            objects = self._list(prefix)
            if len(objects) < _FULL[len(prefix)]:
                return
            self._move_down(objects, len(prefix) + 1)

    def _move_down(self, objects: dict[str, float], depth: int) -> None:
        below: dict[str, bytearray] = {}
        for name, links in self._read(objects):
            for link in () if name in self.damaged else links:
                below.setdefault(link.key[:depth], bytearray()).extend(_row(link))
            if sum(map(len, below.values())) >= _MOVED_AT_ONCE:
                self._write({prefix: bytes(rows) for prefix, rows in below.items()})
                below.clear()
        self._write({prefix: bytes(rows) for prefix, rows in below.items()})
        self._store.remove(objects.keys() - self.damaged)

    def _search(self, keys: Collection[str] | None) -> Iterator[tuple[str, list[Link]]]:
        """Each object that may have links from these keys, or from any. Each level is listed in its turn."""
        for depth in range(_DEEPEST + 1):
            if keys is None:
                existing = [name.rpartition("/")[2].rstrip("-") for name in self._store.folders(INDEX)]
                prefixes = {prefix for prefix in existing if len(prefix) == depth}
            else:
                prefixes = {key[:depth] for key in keys}
            for prefix in prefixes:
                yield from self._read(self._list(prefix))

    def _list(self, prefix: str) -> dict[str, float]:
        return {name: at for name, at in self._store.find(_folder(prefix)).items() if not is_partial(name)}

    def _read(self, objects: dict[str, float]) -> Iterator[tuple[str, list[Link]]]:
        names = list(objects)
        for first in range(0, len(names), _READS_AT_ONCE):
            for name, data in self._store.read_all(names[first : first + _READS_AT_ONCE]).items():
                rows = data[: len(data) - len(data) % _LINK.size]
                if _sealed(rows) != data:
                    self.damaged.add(name)
                links = [
                    Link(key.hex(), target.hex(), masked_id, to_pack, written or objects[name])
                    for key, target, masked_id, to_pack, written in _LINK.iter_unpack(rows)
                ]
                yield name, links

    def _write(self, by_prefix: dict[str, bytes]) -> None:
        """An object is named by what it first holds, so that work done twice leaves one copy."""
        self._store.write(
            {
                f"{_folder(prefix)}/{hashlib.sha256(rows).hexdigest()[:32]}": _sealed(rows)
                for prefix, rows in by_prefix.items()
            }
        )


def _folder(prefix: str) -> str:
    return f"{INDEX}/{prefix:-<{_DEEPEST}}"


def _row(link: Link) -> bytes:
    key, target = bytes.fromhex(link.key), bytes.fromhex(link.target)
    return _LINK.pack(key, target, link.masked_id, link.to_pack, link.written)


def _rows(links: Iterable[Link]) -> bytes:
    return b"".join(map(_row, links))


def _sealed(rows: bytes) -> bytes:
    return rows + crc32(rows).to_bytes(_CHECKSUM_SIZE)
