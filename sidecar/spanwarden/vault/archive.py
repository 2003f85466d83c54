"""The vault that all replicas and commands share: its marker, its erasures, and writes that respect them.

An eraser first leaves a tombstone and changes the token, and then deletes. A writer first writes, and then
looks at the token. Whichever way they interleave, one of the two sees the other's work, with no lock.
An eraser that cuts a trace out of a pack is a writer too, so two erasers cannot undo each other's work.
"""

import secrets
import threading
from collections.abc import Callable, Collection, Iterable

import orjson

from spanwarden.clock import SYSTEM_CLOCK, Clock
from spanwarden.config.vault import VaultSection
from spanwarden.vault import packs
from spanwarden.vault.errors import StoreError, VaultError
from spanwarden.vault.index import Index, Link
from spanwarden.vault.keys import Keys
from spanwarden.vault.names import (
    ERASED,
    IDS,
    TRACES,
    Item,
    Names,
    folder,
    is_link,
    is_pack,
    is_partial,
    member_name,
    owner,
    pack_name,
    trace_of,
)
from spanwarden.vault.store import open_store

VERSION = 2
# Version 2 only adds packs and the index, so a vault of version 1 needs no more than a new marker.
_VERSIONS = (1, VERSION)
# A pack is written again only for an erasure that ran at the same time.
_MAX_REWRITES = 8

_MARKER = "vault.json"
_TOKEN = "erasures.json"


class Archive:
    """Methods block, and raise StoreError or VaultError. Threads may share it."""

    def __init__(self, section: VaultSection, keys: Keys | None, clock: Clock = SYSTEM_CLOCK) -> None:
        self.section = section
        self.keys = keys
        self.names = Names(keys.naming if keys else b"")
        self.store = open_store(section)
        self.index = Index(self.store)
        self._clock = clock
        self._checked = False
        self._token: bytes | None = None
        self._erased: dict[str, float] = {}
        self._listing = threading.Lock()

    def check(self, *, create: bool = False) -> bytes | None:
        """Refuses a vault of another version, key or encryption. Returns its salt, or None if there is none.

        With a wrong key every name would differ, and an erasure would seem to find nothing to erase.
        `create` also marks an older vault with today's version, as an older eraser would overlook packs.
        """
        ours = {"version": VERSION, "encryption": self.section.encryption, "names": self.names.fingerprint}
        data = self.store.read(_MARKER)
        if data is None:
            if not create:
                return None
            data = orjson.dumps(ours | {"salt": self.names.salt.hex()})
            self.store.write({_MARKER: data})
        try:
            theirs = orjson.loads(data)
            older = theirs["version"] in _VERSIONS[:-1]
            theirs |= {"version": VERSION} if older else {}
            differing = next((field for field in ours if theirs[field] != ours[field]), None)
            if differing is None:
                salt = bytes.fromhex(theirs["salt"])
                if older and create:
                    self.store.write({_MARKER: orjson.dumps(theirs)})
                return salt
        except (ValueError, TypeError, KeyError):
            raise VaultError(
                f"{self.store.url}/{_MARKER} is damaged, or was not written by Spanwarden"
            ) from None
        raise VaultError(f"the vault at {self.store.url} {self._explain(differing, theirs[differing])}")

    def require(self) -> None:
        """Like `check`, but raises if there is no vault, so that a mistyped path does not look empty."""
        if self.check() is None:
            raise VaultError(f"there is no vault at {self.store.url}; check vault.path")

    def write(self, items: list[Item]) -> None:
        """Stores objects, except those of erased traces. Links go first, so an erasure can find them all."""
        traces = {item.name: _traces_in(item) for item in items}
        unwanted = _erased_traces(items, traces, self.erasures(create=True))
        links, objects = [], {}
        for name, data, _ in items:
            kept = [trace for trace in traces[name] if trace not in unwanted]
            if not kept:
                continue
            hashed = owner(name)
            if is_link(name):
                links.append(Link(hashed, kept[0], data))
            elif is_pack(name):
                links += [Link(trace, hashed, to_pack=True) for trace in kept]
                objects[name] = packs.without(data, unwanted) if unwanted else data
            else:
                objects[name] = data
        self.index.add(links)
        self.store.write(objects)
        erased = self.erasures()
        unwanted = _erased_traces(items, traces, erased)
        self.write_tombstones(unwanted - erased.keys(), self._clock.wall())
        self.delete(unwanted)

    def erasures(self, *, create: bool = False) -> dict[str, float]:
        """When each hashed trace or id was last erased. It costs one read while nothing has changed."""
        token = self.store.read(_TOKEN)
        if create and (token is None or not self._checked):
            self.check(create=True)
            self._checked = True
            token = token or self._change_token()
        with self._listing:
            if token != self._token:
                tombstones = [
                    name.rpartition("/")[2].partition("-") for name in sorted(self.store.find(ERASED))
                ]
                self._erased = {hashed: int(at) / 1000 for hashed, _, at in tombstones}
                self._token = token
            return self._erased

    def write_tombstones(self, hashes: Iterable[str], now: float) -> None:
        """Writes tombstones. No replica then stores content of these traces, or received with these ids."""
        if tombstones := {f"{ERASED}/{hashed}-{int(now * 1000) + 1:015}": b"" for hashed in hashes}:
            self.store.write(tombstones)
            self._change_token()

    def links(self, ids: Collection[str]) -> list[tuple[str, bytes]]:
        """The hashed traces that carried these hashed ids, each with its masked id."""
        files = self.store.read_all([name for hashed in ids for name in self.store.find(folder(IDS, hashed))])
        links = [(trace_of(name), data) for name, data in files.items()]
        return links + [(link.target, link.masked_id) for link in self.index.find(ids)]

    def unlink(self, ids: Collection[str], traces: Collection[str]) -> None:
        """Deletes the links from these hashed ids to these erased traces."""
        self.index.drop(lambda link: link.key in ids and link.target in traces, ids)
        for hashed in ids:
            self._remove(folder(IDS, hashed))

    def find(self, traces: Collection[str]) -> dict[str, float]:
        """The members of packs that these hashed traces have or once had, and when each was written."""
        return {
            member_name(pack_name(link.target), link.key): link.written for link in self.index.find(traces)
        }

    def delete(self, traces: Collection[str]) -> set[str]:
        """Deletes all content of these hashed traces, which must have tombstones. Returns its names."""
        deleted = {name for trace in traces for name in self._remove(folder(TRACES, trace))}
        for pack in {link.target for link in self.index.find(traces)}:
            deleted.update(
                member_name(pack_name(pack), trace) for trace in self._cut_erased(pack) if trace in traces
            )
        return deleted

    def _remove(self, place: str, only: Callable[[str], bool] | None = None) -> list[str]:
        """Deletes the objects of a folder, and makes sure that they are gone."""
        names = list(filter(only, self.store.find(place)))
        self.store.remove(names)
        if names and self.store.find(place).keys() & names:
            raise StoreError(f"{self.store.url} did not delete {place}; check the permissions")
        return names

    def _cut_erased(self, pack: str) -> set[str]:
        """Writes a pack again until it is seen to have no erased trace. Returns the traces that it lost."""
        name, cut = pack_name(pack), set[str]()
        self._remove(folder(TRACES, pack), is_partial)
        failure = StoreError(f"{self.store.url} did not delete content from {name}; check the permissions")
        for _ in range(_MAX_REWRITES):
            data, erased = self.store.read(name) or b"", self.erasures()
            rest = packs.without(data, erased)
            if rest == data:
                return cut
            cut |= packs.members(data).keys() & erased.keys()
            try:
                if rest:
                    self.store.write({name: rest})
                else:
                    self.store.remove([name])
            except StoreError as error:  # Another eraser may have deleted the partial file.
                failure = error
        raise failure

    def _change_token(self) -> bytes:
        token = orjson.dumps({"token": secrets.token_hex(16)})
        self.store.write({_TOKEN: token})
        return token

    def _explain(self, field: str, theirs: object) -> str:
        if field == "version":
            return (
                f"has format version {theirs}, and this Spanwarden reads only versions 1 to {VERSION}; "
                "use the release that wrote it"
            )
        if field == "encryption":
            return f"was made with `encryption: {theirs}`; set that, or choose another vault.path"
        return (
            f"was made with another key than the first in {self.section.key_file or 'vault.key_file'}; "
            "use the key file that it was made with, or choose another vault.path"
        )


def _traces_in(item: Item) -> list[str]:
    return list(packs.members(item.data)) if is_pack(item.name) else [trace_of(item.name)]


def _erased_traces(items: list[Item], traces: dict[str, list[str]], erased: dict[str, float]) -> set[str]:
    """The traces that were erased, by their own id or by one that they had before it was erased."""
    return {
        trace
        for item in (items if erased else ())
        for trace in traces[item.name]
        if trace in erased or item.received <= erased.get(owner(item.name), -1)
    }
