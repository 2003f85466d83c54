"""The user's patterns, matched by RE2 in linear time."""

from functools import lru_cache
from typing import Any, Final, final

# Keys, roles and part types make up most of the strings in a message, and are the same in every one.
_MAX_CLEAN: Final = 10_000
_MAX_CLEAN_LENGTH: Final = 48
_END_OF_TEXT: Final = rb"\z"


def _library() -> tuple[Any, Any]:
    """RE2 and its options. It is imported only where a mask is configured."""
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


@final
class Masks:
    def __init__(self, patterns: tuple[str, ...]) -> None:
        self.clean: set[str] = set()
        """Short pieces of JSON in which there is nothing to mask."""
        self._each = [compile_mask(pattern) for pattern in patterns]
        self._together = _as_set([*(pattern.encode() for pattern in patterns), _END_OF_TEXT])

    def find(self, data: bytes) -> list[tuple[int, int]]:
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

    def note_clean(self, text: str) -> None:
        if len(text) <= _MAX_CLEAN_LENGTH:
            if len(self.clean) >= _MAX_CLEAN:
                self.clean.clear()
            self.clean.add(text)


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


@lru_cache
def masks_of(patterns: tuple[str, ...]) -> Masks:
    return Masks(patterns)
