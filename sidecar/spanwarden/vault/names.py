"""Where each object lies. Every part of a name is a fixed word or a keyed hash, never text from telemetry.

traces/ab/<trace>/<stem>...          content of one trace
traces/ab/<pack>/pack                a pack: content of several traces
traces/ab/<pack>/pack/<trace>.enc    a member of a pack, which is no object of its own
ids/cd/<id>/<trace>                  a link: a record of that trace carried that conversation or user id
index/ab/<stem>                      links. Only staging and a vault of version 1 keep each under its own name
erased/<trace or id>-<time>          empty: a tombstone
"""

import re
from typing import NamedTuple

from spanwarden.vault.keys import derive

TRACES = "traces"
IDS = "ids"
INDEX = "index"
ERASED = "erased"
ENCRYPTED = ".enc"
PARTIAL = ".partial"

_PACK = "/pack"
_HASH = "[0-9a-f]{32}"
_ENCRYPTED = rf"(?:{_PACK})?/{_HASH}{re.escape(ENCRYPTED)}"
_PLAIN = rf"/{_HASH}_[a-z_.]{{1,32}}\.jsonl?"
_CONTENT = re.compile(rf"({TRACES}/[0-9a-f]{{2}}/{_HASH}(?:{_ENCRYPTED}|{_PLAIN}))(?:/([0-9]{{1,9}}))?")
_OURS = re.compile(
    rf"(({TRACES}|{IDS})/[0-9a-f]{{2}}/{_HASH}(/{_HASH}|{_PACK})|{INDEX}/[0-9a-f-]{{2}}/{_HASH})[^/]*"
    rf"|{ERASED}/{_HASH}-[0-9]+"
)


class Item(NamedTuple):
    """An object on its way to the store, with the Unix time at which it was received."""

    name: str
    data: bytes
    received: float


class Names:
    """Derives the hashed parts of objects' names from the vault's naming key."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self.salt = b""
        """Without a secret, this keeps a reader of traces from testing guesses against a reference."""
        self.fingerprint = self._hash("fingerprint", b"")

    def trace(self, trace_id: bytes) -> str:
        return self._hash("trace", trace_id)

    def id(self, kind: str, text: str) -> str:
        """Hashes a user or conversation id. Quotes are ignored, as MLflow writes ids as JSON strings."""
        return self._hash(kind, text.strip('"').encode("utf-8", "replace"))

    def stem(self, trace: str, data: bytes) -> str:
        """Hashes content with its trace, so a retry gets the same name and no two traces share an object."""
        return derive(self._secret or self.salt, trace, data).hex()[:32]

    def link(self, trace: str, trace_id: bytes) -> bytes:
        """What a link holds, so that an erasure can name the trace: its id, under a pad of its own."""
        pad = derive(self._secret, "link", trace.encode())[: len(trace_id)]
        return (int.from_bytes(trace_id) ^ int.from_bytes(pad)).to_bytes(len(trace_id))

    def linked_id(self, trace: str, link: bytes) -> bytes | None:
        """None for an empty link, which records with no trace id and earlier releases leave."""
        trace_id = self.link(trace, link)
        return trace_id if self.trace(trace_id) == trace else None

    def _hash(self, purpose: str, data: bytes) -> str:
        return derive(self._secret, purpose, data).hex()[:32]


def folder(area: str, hashed: str) -> str:
    """The folder of a hash. Its first two digits make 256 shards, which retention lists one at a time."""
    return f"{area}/{hashed[:2]}/{hashed}"


def is_ours(name: str) -> bool:
    """Whether a name has the vault's form. Other files under the same path are never deleted."""
    return _OURS.fullmatch(name) is not None


def is_link(name: str) -> bool:
    """Whether an object is a link, which leads from a user or conversation id to a trace."""
    return name.startswith(IDS)


def is_partial(name: str) -> bool:
    """Whether a file in a folder is still being written, or was when its writer died."""
    return name.endswith(PARTIAL)


def pack_name(pack: str) -> str:
    return folder(TRACES, pack) + _PACK


def is_pack(name: str) -> bool:
    return name.endswith(_PACK)


def member_name(pack: str, trace: str) -> str:
    """The name of a trace's content in the pack of this name."""
    return f"{pack}/{trace}{ENCRYPTED}"


def object_of(name: str) -> str:
    """The object that holds the content of this name: a pack, or else the content's own."""
    parent = name.rpartition("/")[0]
    return parent if is_pack(parent) else name


def owner(name: str) -> str:
    """The hash that an object's folder is named by: of a trace, of a pack, or of a link's id."""
    return name.split("/")[2]


def trace_of(name: str) -> str:
    """The hashed trace of content, or of a link."""
    if is_link(name) or object_of(name) != name:
        return name.rpartition("/")[2][:32]
    return owner(name)


def parse_content(path: str) -> tuple[str, int | None] | None:
    """The object that the end of a reference names, and the place in it. None if it is no name of ours."""
    found = _CONTENT.fullmatch(path)
    return None if found is None else (found[1], int(found[2]) if found[2] else None)
