"""Parses a long export of Jaeger or Zipkin a part at a time. Parsed whole, it takes eight times its size."""

import re
from collections.abc import Iterator
from contextlib import suppress

from spanwarden.otlp.errors import MalformedError
from spanwarden.otlp.files import formats, zipkin
from spanwarden.otlp.json.parser import document, documents
from spanwarden.otlp.json.scanner import CLOSE_LIST, Scanner

# A part of this size stays in the CPU's cache while it is parsed and converted.
PART = 128 << 10
_BEFORE_LIST = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"data"\s*:\s*)?(?=\[)')


def values(text: bytes) -> Iterator[object]:
    """The JSON values in `text`. If they are all in one long list, it comes as several short ones."""
    parts: list[slice] = []
    if len(text) > PART and not zipkin.SHARED.search(text):
        with suppress(MalformedError):  # The parser explains it better.
            parts = _parts(text)
    return (document(b"[%s]" % text[part]) for part in parts) if parts else documents(text)


def _parts(text: bytes) -> list[slice]:
    """Runs of the list's items. There are none unless the text is a list with at most a wrapper around it."""
    before = _BEFORE_LIST.match(text)
    if before is None:
        return []
    scanner = Scanner(text, limited=False)
    scanner.at = before.end()
    parts = []
    more = scanner.enter()
    start = scanner.at
    while more:
        scanner.skip()
        end = scanner.at
        more = scanner.more(CLOSE_LIST)
        if end - start > PART or not more:
            parts.append(slice(start, end))
            start = scanner.at
    wrapper = document(before[0] + b"[]" + text[scanner.at :])
    return [] if any(formats.requests(wrapper)) else parts
