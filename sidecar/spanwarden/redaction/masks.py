"""The user's patterns, matched by RE2 in linear time."""

import re
from typing import Any, Final, final

from spanwarden.redaction.scalars import Masker

MASKED: Final = "[masked]"

_marker: Final = re.compile(re.escape(MASKED).encode())
_END_OF_TEXT: Final = rb"\z"


def _library() -> tuple[Any, Any]:
    """RE2 and its options. It is imported only where `mask` or `detect` is configured."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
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
    re2, options = _library()
    options.encoding = re2.Options.Encoding.LATIN1
    return re2.compile(pattern.encode(), options)


@final
class Masks(Masker):
    def __init__(self, patterns: tuple[str, ...]) -> None:
        super().__init__()
        self._each = [compile_mask(pattern) for pattern in patterns]
        self._together = _as_set([*(pattern.encode() for pattern in patterns), _END_OF_TEXT])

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
        masks = self._each
        # One pass tells which patterns match at all. If it misses even the end of the text, it has failed.
        matching: list[int] | None = self._together.Match(data) if self._together else None
        if matching:
            if matching == [len(masks)]:
                return []
            masks = [masks[number] for number in matching if number < len(masks)]
        spans: list[tuple[int, int]] = [found.span() for mask in masks for found in mask.finditer(data)]
        return [span for span in spans if span[0] < span[1]]


def _as_set(patterns: list[bytes]) -> Any:
    """None if they are too large to compile as one."""
    re2, options = _library()
    together = re2.Set.SearchSet(options)
    try:
        for pattern in patterns:
            together.Add(pattern)
        together.Compile()
    except re2.error:
        return None
    return together
