"""Pattern matching that lets other threads run. A server redacts a large request in a thread of its own.

Python switches threads only in interpreted code, never within a compiled function or one search. So this
module is not compiled, and it searches a long text a stretch at a time.
"""

import re
from collections.abc import Callable
from io import StringIO

STRETCH = 256 << 10
# A match may be of any length, but this much of it must be enough to recognise it.
_OVERLAP = 64 << 10


def let_others_run() -> None:
    """Calling any interpreted function is enough."""


def map_parts(change: Callable[[str], str], text: str, separator: str) -> str:
    """Changes each part between two separators of one character, with few parts in memory at once."""
    stretches, at = [], 0
    while at <= len(text):
        end = text.find(separator, at + STRETCH)
        end = len(text) if end < 0 else end
        stretches.append(separator.join([change(part) for part in text[at:end].split(separator)]))
        at = end + 1
    return separator.join(stretches)


def substitute(pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str], text: str) -> str:
    """Like `pattern.sub`, for a pattern that never matches the empty text."""
    if len(text) <= STRETCH:
        return pattern.sub(replace, text)
    out = StringIO(newline="")
    at = copied = 0
    while at < len(text):
        seen = pattern.search(text, at, at + STRETCH + _OVERLAP)
        if seen is None or seen.start() >= at + STRETCH:
            at += STRETCH
        elif found := pattern.match(text, seen.start()):  # The search took its stretch's end for the text's.
            out.write(text[copied : found.start()])
            out.write(replace(found))
            at = copied = found.end()
        else:
            at = seen.start() + 1
    if not copied:
        return text
    out.write(text[copied:])
    return out.getvalue()
