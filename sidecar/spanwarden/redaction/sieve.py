"""Tries patterns only where a match could start.

`re` tries a pattern that begins with a choice of words at every character, which makes a long log line cost
milliseconds.
"""

import re
from collections.abc import Callable
from typing import Final, final

from spanwarden.conventions.prefilter import BITS, Prefilter, atoms
from spanwarden.redaction import long_text

_WIDTH: Final = 3
_LONG: Final[int] = long_text.STRETCH


@final
class Sieve:
    """Finds just what `re` does, if every match begins with one of `starts`.

    Those are the patterns of a `Prefilter`, joined by `|`, and each is at least three characters long.
    """

    def __init__(self, starts: str, patterns: list[str], flags: int) -> None:
        self._start = re.compile(starts, flags)
        self.patterns = [re.compile(pattern, flags) for pattern in patterns]
        heads = sorted({"".join(atoms(start)[:_WIDTH]) for start in starts.split("|")})
        step = BITS // _WIDTH
        self._heads = [Prefilter(heads[at : at + step], flags) for at in range(0, len(heads), step)]

    def find(self, text: str) -> list[re.Match[str]]:
        """Each pattern's matches in turn."""
        if len(text) > _LONG:
            return [found for pattern in self._for_long(text) for found in pattern.finditer(text)]
        places = self._places(text)
        return [found for pattern in self.patterns for found in _matches(pattern, text, places)]

    def substitute(self, replace: Callable[[re.Match[str]], str], text: str) -> str:
        """Applies one pattern after the other."""
        if len(text) > _LONG:
            for pattern in self._for_long(text):
                text = long_text.substitute(pattern, replace, text)
            return text
        places = self._places(text)
        if not places:
            return text
        for pattern in self.patterns:
            if matches := _matches(pattern, text, places):
                text = _replaced(text, matches, replace)
                places = self._places(text)
        return text

    def _for_long(self, text: str) -> list[re.Pattern[str]]:
        """A long text could have millions of places, so it is searched throughout, unless it has none."""
        return self.patterns if any(heads.may_match_text(text) for heads in self._heads) else []

    def _places(self, text: str) -> list[int]:
        places = [
            end - _WIDTH
            for heads in self._heads
            for end in heads.ends_in(text)
            if self._start.match(text, end - _WIDTH)
        ]
        return sorted(places) if len(places) > 1 else places


def _matches(pattern: re.Pattern[str], text: str, places: list[int]) -> list[re.Match[str]]:
    matches = []
    end = 0
    for place in places:
        if place >= end and (found := pattern.match(text, place)):
            matches.append(found)
            end = found.end()
    return matches


def _replaced(text: str, matches: list[re.Match[str]], replace: Callable[[re.Match[str]], str]) -> str:
    parts = []
    at = 0
    for found in matches:
        parts += [text[at : found.start()], replace(found)]
        at = found.end()
    return "".join([*parts, text[at:]])
