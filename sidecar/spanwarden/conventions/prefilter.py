"""Rules out most texts before a regular expression has to search them, which is much slower."""

import re
from collections.abc import Iterable
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

BITS: Final = 62
_atom: Final = re.compile(r"\[[^\]]+\]|\\?.")


def atoms(pattern: str) -> list[str]:
    """The characters and classes that make up a pattern."""
    return _atom.findall(pattern)


@final
class Prefilter:
    """Finds any of several patterns in one pass, by the shift-and algorithm.

    A pattern is a row of ASCII characters and classes, such as `gh[pou]_`. Each of those takes one bit of a
    word. If they do not fit, the longest patterns are cut to their ends, and so match more often.
    """

    def __init__(self, patterns: Iterable[str], flags: int = 0) -> None:
        rows = [atoms(pattern) for pattern in patterns]
        while sum(map(len, rows)) > BITS:
            del max(rows, key=len)[0]
        self._starts: i64 = 0
        self._ends: i64 = 0
        self._fits = vec[i64]([0] * 256)
        """For each byte, the bits of the characters and classes that it matches."""
        bit: i64 = 1
        for row in rows:
            self._starts |= bit
            for atom in row:
                for byte in b"".join(re.findall(atom.encode(), bytes(range(128)), flags)):
                    self._fits[byte] |= bit
                bit <<= 1
            self._ends |= bit >> 1

    def may_match(self, data: bytes, start: i64, end: i64) -> bool:
        fits, starts = self._fits, self._starts
        state: i64 = 0
        reached: i64 = 0
        while start < end:
            state = (state << 1 | starts) & fits[i64(data[start])]
            reached |= state
            start += 1
        return reached & self._ends != 0

    def ends_in(self, text: str) -> list[int]:
        """The position after each match."""
        fits, starts, ends = self._fits, self._starts, self._ends
        found: list[int] = []
        state: i64 = 0
        for at in range(i64(len(text))):
            code: i64 = ord(text[at])
            state = (state << 1 | starts) & fits[min(code, 0xFF)]
            if state & ends:
                found.append(at + 1)
        return found

    def may_match_text(self, text: str) -> bool:
        data = text.encode("utf-8", "replace")
        return self.may_match(data, 0, len(data))
