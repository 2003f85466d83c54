"""Matches keys and names against patterns from the user."""

import re
from collections.abc import Iterable
from typing import Final, final

from spanwarden.conventions.catalogue import key_pattern

# Matches are remembered for this many texts; then the memory starts afresh.
_MAX_REMEMBERED: Final = 1 << 12


@final
class Patterns:
    """Texts in which `*` matches anything."""

    def __init__(self, patterns: Iterable[str]) -> None:
        alternatives = [key_pattern(pattern) for pattern in patterns]
        self._empty = not alternatives
        self._pattern = re.compile("|".join(alternatives), re.DOTALL)
        self._known: dict[str, bool] = {}

    def match(self, text: str) -> bool:
        if self._empty or not text or len(text) > 1024:
            return False
        known = self._known.get(text)
        if known is None:
            if len(self._known) >= _MAX_REMEMBERED:
                self._known.clear()
            known = self._known[text] = self._pattern.fullmatch(text) is not None
        return known
