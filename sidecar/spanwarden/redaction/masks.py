"""The user's patterns, matched by RE2 in linear time."""

import re
from typing import Any, Final, final

from spanwarden.redaction.scalars import Masker

MASKED: Final = "[masked]"

_marker: Final = re.compile(re.escape(MASKED).encode())
_END_OF_TEXT: Final = r"\z"


def _library(in_bytes: bool = False) -> tuple[Any, Any]:
    """RE2 and its options. It is imported only where `mask` or `detect` is configured."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    if in_bytes:
        options.encoding = re2.Options.Encoding.LATIN1
    return re2, options


def compile_mask(pattern: str) -> Any:
    """Raises ValueError, with the reason, unless the pattern is one for RE2."""
    re2, options = _library()
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        raise ValueError(error.args[0].decode("utf-8", "replace")) from None


def compile_for_bytes(pattern: str) -> Any:
    """One of the product's own patterns, in which a character is a byte."""
    re2, options = _library(in_bytes=True)
    return re2.compile(pattern.encode(), options)


@final
class PatternSet:
    """Tells in one pass which of some patterns are worth a search. Even for one, that is the quicker call."""

    def __init__(self, patterns: tuple[str, ...], in_bytes: bool = False) -> None:
        re2, options = _library(in_bytes)
        self._all = list(range(len(patterns)))
        self._set: Any = re2.Set.SearchSet(options)
        try:
            for pattern in (*patterns, _END_OF_TEXT):
                self._set.Add(pattern)
            self._set.Compile()
        except re2.error:  # They are too large to compile as one.
            self._set = None

    def matching(self, data: bytes) -> list[int]:
        """The numbers of the patterns that may match."""
        numbers: list[int] | None = None if self._set is None else self._set.Match(data)
        if numbers is None:  # A pass that misses even the end of the text has failed.
            return self._all
        return [number for number in numbers if number < len(self._all)]


@final
class Masks(Masker):
    def __init__(self, patterns: tuple[str, ...]) -> None:
        super().__init__()
        self._each = [compile_mask(pattern) for pattern in patterns]
        self._together = PatternSet(patterns)

    def plain(self, text: str) -> str:
        """Matches that overlap each other, or an earlier mask, become one mask."""
        data = text.encode()
        spans = self._find(data)
        if not spans:
            return text
        kept = []
        at = 0
        for start, end in sorted(spans + [found.span() for found in _marker.finditer(data)]):
            if start >= at:
                kept.append(data[at:start])
            at = max(at, end)
        return MASKED.encode().join([*kept, data[at:]]).decode("utf-8", "replace")

    def by_key(self, member: str, value_at: int) -> str:
        boundary = len(member[:value_at].encode())
        return MASKED if any(start < boundary < end for start, end in self._find(member.encode())) else ""

    def _find(self, data: bytes) -> list[tuple[int, int]]:
        """The extent of every match that is not empty."""
        spans: list[tuple[int, int]] = []
        for number in self._together.matching(data):
            spans += [found.span() for found in self._each[number].finditer(data)]
        return [span for span in spans if span[0] < span[1]]
