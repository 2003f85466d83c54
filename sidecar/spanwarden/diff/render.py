"""A diff for people, and for programs."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import orjson

from spanwarden.diff.differences import KINDS, Difference
from spanwarden.diff.side import Side

_SHOWN_PER_KIND = 10


def render_text(before: Side, after: Side, found: list[Difference], everything: bool) -> Iterator[str]:
    """Unless `everything` is asked for, spans of one name to which the same happened share a line."""
    for kind, members in groupby(found, lambda difference: difference.kind):
        group = list(members)
        yield f"{kind}: {KINDS[kind]} ({len(group):,})"
        yield from (f"  {line}" for line in (map(_line, group) if everything else _digest(group)))
        yield ""
    spans = f"Spans: {before.spans:,} before, {after.spans:,} after."
    yield f"{spans} Differences: {len(found):,}." if found else f"{spans} No differences."


def render_json(before: Side, after: Side, found: list[Difference], notes: list[str]) -> bytes:
    document = {
        "same": not found,
        "spans": {"before": before.spans, "after": after.spans},
        "counts": Counter(difference.kind for difference in found),
        "differences": found,
        "notes": notes,
    }
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def sentence(difference: Difference) -> str:
    """What happened, with no ids."""
    return f"{difference.span_name}: {difference.detail}" if difference.span_name else difference.detail


def _digest(group: list[Difference]) -> Iterator[str]:
    alike: dict[str, list[Difference]] = {}
    for difference in group:
        alike.setdefault(sentence(difference), []).append(difference)
    commonest = sorted(alike.values(), key=len, reverse=True)
    for members in commonest[:_SHOWN_PER_KIND]:
        yield _line(members[0]) + (f"  and {len(members) - 1:,} more like it" if len(members) > 1 else "")
    if hidden := sum(map(len, commonest[_SHOWN_PER_KIND:])):
        yield f"{hidden:,} more; --all lists every one"


def _line(difference: Difference) -> str:
    places = (("trace", difference.trace_id), ("span", difference.span_id))
    return "  ".join([sentence(difference), *(f"{what} {id_}" for what, id_ in places if id_)])
