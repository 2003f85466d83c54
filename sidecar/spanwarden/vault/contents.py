"""Reads and erases content, wherever it is: in the store, or still staged on this machine."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from spanwarden.observability.log import quoted
from spanwarden.vault import packs
from spanwarden.vault.archive import Archive
from spanwarden.vault.errors import StoreError, VaultError
from spanwarden.vault.formats import Content, read_encrypted, read_plain, to_json
from spanwarden.vault.keys import Keys
from spanwarden.vault.names import (
    ENCRYPTED,
    IDS,
    TRACES,
    Item,
    folder,
    is_pack,
    member_name,
    object_of,
    parse_content,
    trace_of,
)
from spanwarden.vault.retention import shards
from spanwarden.vault.staging import Staging


class Erased(NamedTuple):
    traces: int
    objects: int


class Contents:
    """Methods block, and raise VaultError.

    An object is stored before it leaves staging, so looking at staging first never misses one.
    """

    def __init__(self, archive: Archive, staging: Staging) -> None:
        self._archive = archive
        self._store = archive.store
        self._staging = staging

    def locate(self, reference: str) -> tuple[str, int | None] | None:
        """The object that a reference names and the index in it, or None if it is not of this vault."""
        root = f"{self._store.url}/"
        return parse_content(reference.removeprefix(root)) if reference.startswith(root) else None

    def get(self, reference: str) -> Content:
        located = self.locate(reference)
        if located is None:
            raise VaultError(
                f"{quoted(reference)} is no reference to content in the vault at {self._store.url}"
            )
        name, place = located
        contents = self._read(name)
        if not contents:
            raise VaultError(f"{reference} {self._why_absent(name)}")
        if (place is None) == name.endswith(ENCRYPTED) or (place or 0) >= len(contents):
            raise VaultError(f"{reference} names nothing in its object; check that it was copied whole")
        return contents[place or 0]

    def of_trace(self, trace_id: bytes) -> Iterator[Content]:
        """Content that was sent again among other traces lies in several objects, and is given once."""
        trace = self._archive.names.trace(trace_id)
        place = folder(TRACES, trace)
        staged = self._staged(place) + self._staged_members({trace})
        self._archive.check()
        stored = self._store.find(place) | self._archive.find({trace})
        seen = set()
        for name in dict.fromkeys([*sorted(stored, key=stored.__getitem__), *staged]):
            contents = self._read(name) if parse_content(name) else []
            rows = to_json([content[1:] for content in contents]) if name.endswith(ENCRYPTED) else name
            if rows not in seen:
                seen.add(rows)
                yield from contents

    def erase(self, traces: set[str], ids: set[str], now: float) -> Erased:
        """Erases by hashed trace, user or conversation ids. Running it again finishes a failed erasure."""
        traces = traces | {trace_of(name) for hashed in ids for name in self._staged(folder(IDS, hashed))}
        deleted = self._unstage(traces)
        try:
            self._archive.require()
            self._archive.write_tombstones(ids, now)
            traces |= {trace for trace, _ in self._archive.links(ids)}
            self._archive.write_tombstones(traces, now)
            deleted |= self._unstage(traces) | self._archive.delete(traces)
            self._archive.unlink(ids, traces)
        except StoreError as error:
            raise StoreError(f"the erasure is not complete, so run it again: {error}") from None
        if damaged := self._archive.index.damaged:
            raise VaultError(
                f"the erasure may have missed content, as {self._store.url}/{min(damaged)} is damaged; "
                "restore that object from a backup and run it again, or delete it to give up its links"
            )
        return Erased(len(set(map(trace_of, deleted))), len(deleted))

    def trace_ids(self, ids: set[str]) -> dict[str, bytes | None]:
        """The id of each hashed trace that carried one of these hashed ids. None where no link has it."""
        staged = [name for hashed in ids for name in self._staged(folder(IDS, hashed))]
        links = [(trace_of(name), self._staging.read(name) or b"") for name in staged]
        found: dict[str, bytes | None] = {}
        for trace, masked_id in links + self._archive.links(ids):
            found[trace] = found.get(trace) or self._archive.names.linked_id(trace, masked_id)
        return found

    def rekey(self, now: float) -> int:
        """Encrypts with the newest key each object that has an older one. Returns how many there were."""
        keys = self._archive.keys
        self._archive.require()
        count = 0
        for shard in shards(self._store, TRACES):
            for name in shard:
                data = self._store.read(name) if name.endswith(ENCRYPTED) or is_pack(name) else None
                if keys and data is not None and (rekeyed := _rekeyed(name, data, keys)) != data:
                    self._archive.write([Item(name, rekeyed, now)])
                    count += 1
        return count

    def _data(self, name: str) -> bytes | None:
        holder = object_of(name)
        data = self._staging.read(holder) if self._staging.exists() else None
        data = self._store.read(holder) if data is None else data
        if data is None or not is_pack(holder):
            return data
        return packs.members(data).get(trace_of(name)) or _all_members(holder, data).get(trace_of(name))

    def _read(self, name: str) -> list[Content]:
        data = self._data(name)
        if data is None:
            return []
        if not name.endswith(ENCRYPTED):
            if self._archive.section.encrypted:
                # Anyone who can write to the store could have put a plain file there.
                raise VaultError(f"{name} is not encrypted, and this vault is")
            return [read_plain(name, data)]
        if self._archive.keys is None:
            raise VaultError(f"{name} is encrypted; set vault.key_file")
        return read_encrypted(name, data, self._archive.keys)

    def _why_absent(self, name: str) -> str:
        self._archive.check()
        if erased := self._archive.erasures().get(trace_of(name)):
            return f"was erased on {datetime.fromtimestamp(erased, UTC):%Y-%m-%d}"
        return "is not in the vault: it has expired, or is still staged on the replica that received it"

    def _staged(self, place: str) -> list[str]:
        return self._staging.find(place) if self._staging.exists() else []

    def _staged_members(self, traces: set[str]) -> list[str]:
        """Staged packs have no links yet, so each is looked into."""
        return [
            member_name(pack, trace)
            for pack in filter(is_pack, self._staged(TRACES))
            for trace in traces.intersection(packs.members(self._staging.read(pack) or b""))
        ]

    def _unstage(self, traces: set[str]) -> set[str]:
        """Deletes the traces' staged content. Links stay, as a second run needs them to find the traces."""
        names = {name for trace in traces for name in self._staged(folder(TRACES, trace))}
        if names:
            self._staging.remove(names)
        members = self._staged_members(traces)
        for pack in set(map(object_of, members)):
            while (data := self._staging.read(pack)) and (rest := packs.without(data, traces)) != data:
                self._staging.replace(pack, data, rest)
        return names.union(members)


def _all_members(name: str, pack: bytes) -> dict[str, bytes]:
    members = packs.members(pack)
    if packs.join(members) != pack:
        raise VaultError(f"{name} is damaged: it was cut or changed")
    return members


def _rekeyed(name: str, data: bytes, keys: Keys) -> bytes:
    if is_pack(name):
        members = _all_members(name, data)
        return packs.join(
            {trace: _rekeyed(member_name(name, trace), members[trace], keys) for trace in members}
        )
    return data if keys.is_current(data) else keys.encrypt(name, keys.decrypt(name, data))
