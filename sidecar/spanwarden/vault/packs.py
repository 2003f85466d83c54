"""A pack: the encrypted content of a request's traces, in one object, as stores charge by the write.

Each member is encrypted by itself, so a trace can be cut out of a pack with no key, and the others keep
their bytes and their references.
"""

import struct
from collections.abc import Container
from zlib import crc32

# Before each member stand its hashed trace, its size, and a checksum of those two.
_HEADER = struct.Struct(">16sII")


def join(members: dict[str, bytes]) -> bytes:
    parts: list[bytes] = []
    for trace, data in members.items():
        parts += (_header(bytes.fromhex(trace), len(data)), data)
    return b"".join(parts)


def members(pack: bytes) -> dict[str, bytes]:
    """The members by hashed trace. They end at a damaged header, as nothing says whose the rest is."""
    found, at = {}, 0
    while at + _HEADER.size <= len(pack):
        trace, size, _ = _HEADER.unpack_from(pack, at)
        if not pack.startswith(_header(trace, size), at):
            break
        at += _HEADER.size + size
        found[trace.hex()] = pack[at - size : at]
    return found


def without(pack: bytes, traces: Container[str]) -> bytes:
    """The pack less these traces, and less what damage has made unreadable. Empty if nothing is left."""
    return join({trace: data for trace, data in members(pack).items() if trace not in traces})


def _header(trace: bytes, size: int) -> bytes:
    return _HEADER.pack(trace, size, crc32(trace + size.to_bytes(4)))
