"""Finds the differences between two sides. No text that leaves this module holds content."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from sys import intern

from spanwarden.audit.findings import printable
from spanwarden.audit.summaries import hex_id
from spanwarden.conventions.catalogue import FACT_OF, METADATA, describe
from spanwarden.conventions.names import OTHER, WITHHELD_TEXT, is_error_text, is_free_text
from spanwarden.diff.side import Side, Verdict
from spanwarden.diff.spans import NAME_FACTS, SHARDS, Span, is_usage
from spanwarden.otlp.wire.batch import STATUS_ERROR

KINDS = {
    "lost": "spans were lost",
    "duplicated": "spans were duplicated",
    "added": "spans came out that never went in",
    "renamed": "spans were renamed",
    "reparented": "spans were given another parent",
    "static_agent_name": "agents were given one static name",
    "attribute_dropped": "identity attributes were dropped",
    "attribute_rewritten": "identity attributes were rewritten",
    "usage_dropped": "token counts were dropped",
    "usage_changed": "token counts were changed",
    "status_changed": "the status of spans was changed",
    "kind_changed": "the kind of spans was changed",
    "time_changed": "the start or duration of spans was changed",
    "verdict_changed": "verdicts changed",
}
"""Each kind of difference, with its heading. Causes come before their effects."""

_NO_VERDICT = Verdict("none", "")
_ORDER = {kind: number for number, kind in enumerate(KINDS)}
_STATUSES = {0: "UNSET", 1: "OK", STATUS_ERROR: "ERROR"}
_SPAN_KINDS = dict(enumerate(("UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")))
_NAMES_SHOWN = 5
# In nanoseconds. Some stores keep times only to the microsecond or the millisecond.
_MICROSECOND = 1000
_MILLISECOND = 1000 * _MICROSECOND


@dataclass(frozen=True, slots=True)
class Difference:
    kind: str
    detail: str
    """The same for every span to which the same thing happened."""
    trace_id: str | None = None
    span_id: str | None = None
    span_name: str | None = None
    attribute: str | None = None


@dataclass(slots=True)
class _Agent:
    """The spans that came out under one agent name."""

    first: int
    """The number of the first to arrive."""
    earlier_names: Counter[str] = field(default_factory=Counter)


def differences(before: Side, after: Side) -> list[Difference]:
    """What changed, other than by redaction, by kind and then by arrival. Both sides must be finished."""
    numbered: list[tuple[int, Difference]] = []
    agents: dict[str, _Agent] = {}
    shared: set[str] = set()
    for trace_id, old, new in _traces(before, after):
        numbered += _of_trace(trace_id, old, new)
        if old and new:
            shared.add(trace_id)
            _note_agents(old, new, agents)
    numbered.sort(key=lambda pair: pair[0])
    found = [difference for _, difference in numbered]
    found += _static_names(agents)
    found += _verdicts(before, after, shared)
    return sorted(found, key=lambda difference: _ORDER[difference.kind])


def verdict(side: Side, trace_id: str) -> str:
    return side.verdicts.get(trace_id, _NO_VERDICT).name


def _traces(before: Side, after: Side) -> Iterator[tuple[str, dict[int, Span], dict[int, Span]]]:
    """Each trace's id, and its spans on the two sides, in no order."""
    for shard in range(SHARDS):
        old, new = before.packed.shard(shard), after.packed.shard(shard)
        for trace_id in old | new:
            yield trace_id.hex(), old.get(trace_id, {}), new.get(trace_id, {})


def _of_trace(
    trace_id: str, olds: dict[int, Span], news: dict[int, Span]
) -> Iterator[tuple[int, Difference]]:
    """The differences between one trace's spans, each with the number of its span."""
    for span_id, old in olds.items():
        new = news.get(span_id)
        if new and new.is_unchanged(old):
            continue
        for kind, detail, attribute in _changes(old, new) if new else [("lost", "it never came out", None)]:
            yield (
                old.number,
                Difference(kind, intern(detail), trace_id, hex_id(span_id), _name(old), attribute),
            )
    for span_id in news.keys() - olds.keys():
        new = news[span_id]
        yield new.number, Difference("added", "it never went in", trace_id, hex_id(span_id), _name(new))


def _changes(old: Span, new: Span) -> Iterator[tuple[str, str, str | None]]:
    if new.copies > old.copies:
        yield "duplicated", f"it came out {new.copies} times", None
    clean = old.clean or old
    if new.name not in (old.name, clean.name) and not _name_was_redacted(old, new):
        yield "renamed", f"its name became {_shown(new.name)}", None
    if new.parent_id != old.parent_id:
        yield "reparented", f"its parent was {_parent(old)} and became {_parent(new)}", None
    if new.status != old.status and not (new.failed_by_result and new.status == STATUS_ERROR):
        yield "status_changed", f"its status was {_status(old)} and became {_status(new)}", None
    if new.kind != old.kind:
        yield "kind_changed", f"its kind was {_kind(old)} and became {_kind(new)}", None
    for detail in _time_changes(old, new):
        yield "time_changed", detail, None
    if not new.has_attributes_of(old):
        yield from _attribute_changes(old, new)


def _time_changes(old: Span, new: Span) -> Iterator[str]:
    if abs(new.start - old.start) >= _MILLISECOND:
        yield f"its start became {'later' if new.start > old.start else 'earlier'}"
    if new.duration == 0 and old.duration >= _MICROSECOND:
        yield "its duration became zero"
    elif abs(new.duration - old.duration) >= _MILLISECOND:
        yield f"its duration became {'longer' if new.duration > old.duration else 'shorter'}"


def _attribute_changes(old: Span, new: Span) -> Iterator[tuple[str, str, str | None]]:
    actual, expected = new.attributes, (old.clean or old).attributes
    for key, value in old.attributes.items():
        if value in ("", None) or actual.get(key) == expected.get(key):
            continue
        usage = is_usage(describe(key))
        # The tail of a key in the usage namespace is the sender's own, so it may be free text.
        shown = printable(key) if _is_name(key) else OTHER
        if key not in actual:
            # To drop free text, as the backstop does, loses no more than to put a placeholder there.
            if expected[key] == value or expected[key] not in (OTHER, WITHHELD_TEXT):
                yield "usage_dropped" if usage else "attribute_dropped", f"{shown} was dropped", shown
        elif actual[key] == value:
            continue
        elif usage:
            yield "usage_changed", _recounted(shown, value, actual[key]), shown
        elif not _value_was_redacted(key, value, new):
            yield "attribute_rewritten", _rewritten(key, value, actual[key]), key


def _name_was_redacted(old: Span, new: Span) -> bool:
    """Recognises the work of a sidecar with another policy than the one given."""
    free_text = old.safe_name != old.name or is_free_text(old.name)
    return free_text and (new.name == old.safe_name or _is_masked(new.name, new))


def _value_was_redacted(key: str, value: object, new: Span) -> bool:
    outcome = new.attributes[key]
    stands_in = outcome in (OTHER, WITHHELD_TEXT) or _is_masked(outcome, new)
    is_message = key == "error.type" and isinstance(value, str) and is_error_text(value)
    return stands_in and (is_message or not _is_name(value)) and describe(key).treatment != METADATA


def _is_masked(value: object, span: Span) -> bool:
    """Whether it can be free text that an allowlist entry let through in part."""
    return span.redacted and not _is_name(value)


def _is_name(value: object) -> bool:
    return isinstance(value, str) and not is_free_text(value)


def _rewritten(key: str, old: object, new: object) -> str:
    """Describes a changed value. Names are shown, but not ids, as one can be a user's address."""
    if FACT_OF[key][0] in NAME_FACTS:
        return f"{key} was {_shown(old)} and became {_shown(new)}"
    return f"{key} was given another value"


def _recounted(key: str, old: object, new: object) -> str:
    """Describes a changed token count. Numbers are shown, but not texts, which can hold anything."""
    if isinstance(old, int) and isinstance(new, int):
        return f"{key} was {old:,} and became {new:,}"
    return f"{key} was given another value"


def _shown(value: object) -> str:
    if not isinstance(value, str):
        return "(no string)"
    return f'"{printable(value)}"' if _is_name(value) else "(free text)"


def _name(span: Span) -> str:
    return printable(span.safe_name) if _is_name(span.safe_name) else OTHER


def _parent(span: Span) -> str:
    return hex_id(span.parent_id) if span.parent_id else "none"


def _status(span: Span) -> str:
    return _STATUSES.get(span.status, str(span.status))


def _kind(span: Span) -> str:
    return _SPAN_KINDS.get(span.kind, str(span.kind))


def _note_agents(olds: dict[int, Span], news: dict[int, Span], agents: dict[str, _Agent]) -> None:
    for span_id, new in news.items():
        if (name := new.agent) and (old := olds.get(span_id)):
            agent = agents.get(name) or agents.setdefault(name, _Agent(new.number))
            agent.first = min(agent.first, new.number)
            redacted = old.clean is not None and old.clean.agent == name
            agent.earlier_names[name if redacted else old.agent] += 1


def _static_names(agents: dict[str, _Agent]) -> Iterator[Difference]:
    """A name that several agents have come to share, or a new one that is the only one left."""
    for name, agent in sorted(agents.items(), key=lambda item: item[1].first):
        named = sorted(agent.earlier_names.keys() - {""})
        if len(named) > 1 or (len(agents) == 1 and agent.earlier_names.total() > 1 and name not in named):
            listed = ", ".join(map(_shown, named[:_NAMES_SHOWN])) or "no name"
            more = f" and {len(named) - _NAMES_SHOWN:,} more" if len(named) > _NAMES_SHOWN else ""
            yield Difference("static_agent_name", f"{_shown(name)} stands where there was {listed}{more}")


def _verdicts(before: Side, after: Side, shared: set[str]) -> Iterator[Difference]:
    """The changed verdicts. A trace that is on one side only has been reported span by span."""
    for trace_id in before.verdicts | after.verdicts:
        old, new = verdict(before, trace_id), verdict(after, trace_id)
        if old != new and trace_id in shared:
            reason = after.verdicts.get(trace_id, _NO_VERDICT).reason
            detail = f"{old} became {new} ({reason})" if reason else f"{old} became {new}"
            yield Difference("verdict_changed", detail, trace_id)
