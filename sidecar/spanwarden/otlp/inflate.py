"""Decompression with a bound on the output, so that a small body cannot fill the memory."""

import io
import sys
from collections.abc import Callable

from isal import igzip, isal_zlib

from spanwarden.otlp.errors import LimitError, MalformedError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["CODINGS", "coding_of", "inflate", "zstd"]

_BLOCK = 1 << 20
# Senders write one frame. Each costs a new decompressor, and an empty one takes only nine bytes.
_MAX_ZSTD_FRAMES = 10_000


def _gzip(body: bytes, most: int) -> list[bytes]:
    blocks = []
    with igzip.IGzipFile(fileobj=io.BytesIO(body)) as stream:  # type: ignore[no-untyped-call]
        while most > 0 and (block := stream.read(min(_BLOCK, most))):
            blocks.append(block)
            most -= len(block)
    return blocks


def _deflate(body: bytes, most: int) -> list[bytes]:
    decompressor = isal_zlib.decompressobj()
    data = decompressor.decompress(body, most)
    if len(data) < most and not decompressor.eof:
        raise EOFError
    if decompressor.unused_data:
        raise MalformedError("the body goes on after the end of its deflate stream")
    return [data]


def _zstd(body: bytes, most: int) -> list[bytes]:
    blocks: list[bytes] = []
    rest = memoryview(body)
    while rest and most > 0:
        if len(blocks) == _MAX_ZSTD_FRAMES:
            raise LimitError("inflation", f"the body has more than {_MAX_ZSTD_FRAMES:,} zstd frames")
        size = zstd.get_frame_size(rest)
        blocks.append(zstd.ZstdDecompressor().decompress(rest[:size], most))
        most -= len(blocks[-1])
        rest = rest[size:]
    return blocks


# By their names in Content-Encoding. Each returns all the data, or else its first `most` bytes.
CODINGS: dict[str, Callable[[bytes, int], list[bytes]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "zlib": _deflate,
    "zstd": _zstd,
}


def coding_of(body: bytes) -> str | None:
    """Tells gzip and deflate by their first two bytes. OTLP in protobuf starts with 0x0a, unlike either."""
    start = int.from_bytes(body[:2])
    if start == 0x1F8B:
        return "gzip"
    # RFC 1950: the method is 8, the window at most 7, and the two bytes are a multiple of 31.
    return "deflate" if start & 0x8F00 == 0x0800 and start % 31 == 0 else None


def inflate(coding: str, body: bytes, limit: int) -> bytes:
    """`coding` must be in CODINGS."""
    try:
        blocks = CODINGS[coding](body, limit + 1)
    except EOFError:
        raise MalformedError(f"the {coding} data is cut short") from None
    except (OSError, isal_zlib.error, zstd.ZstdError):  # type: ignore[misc]
        # The libraries' own messages can quote the body.
        raise MalformedError(f"the data is not {coding}, or is damaged or cut short") from None
    if sum(map(len, blocks)) > limit:
        raise LimitError("inflation", f"the {coding} data inflates to more than {limit:,} bytes")
    return b"".join(blocks)
