"""An acceptance record for a terminal, and as Markdown."""

import re
from collections.abc import Iterator

from spanwarden.audit.findings import printable
from spanwarden.canary.record import Record, facts, result

_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


def render_text(record: Record) -> str:
    return "".join(f"{printable(line)}\n" for line in _text(record))


def render_markdown(record: Record) -> str:
    return "".join(f"{line}\n" for line in _markdown(record))


def _text(record: Record) -> Iterator[str]:
    for variant in record.variants:
        verdicts = f"{variant.verdict_before} -> {variant.verdict_after}"
        yield f"{result(variant.passed)}  {variant.name:<9}  {verdicts}  trace {variant.trace_id}"
        yield from (f"      {problem.kind}: {problem.detail}" for problem in variant.problems)
    yield from (f"Note: {note}" for note in record.notes)
    if record.allowed_content:
        yield f"The policy lets content through in: {', '.join(record.allowed_content)}"
    if record.changes is not None:
        yield "Changes since the earlier record:" + ("" if record.changes else " none")
        yield from (f"  {change}" for change in record.changes)
    passed = sum(variant.passed for variant in record.variants)
    yield (
        f"Canary: {result(record.passed)} at {record.time:%Y-%m-%d %H:%M:%S} UTC. "
        f"{passed} of {len(record.variants)} variants passed under the {record.profile} profile."
    )


def _markdown(record: Record) -> Iterator[str]:
    yield f"# Pipeline acceptance: {result(record.passed)}"
    yield from _table(("Item", "Value"), [("Time", record.time.isoformat()), *facts(record).items()])
    yield from _table(
        ("Variant", "Result", "Verdict before", "Verdict after", "Trace"),
        [(v.name, result(v.passed), v.verdict_before, v.verdict_after, v.trace_id) for v in record.variants],
    )
    problems = [
        f"{v.name}, {problem.kind}: {problem.detail}" for v in record.variants for problem in v.problems
    ]
    yield from _section("Problems", problems)
    yield from _section("Notes", record.notes)
    if record.changes is not None:
        yield from _section("Changes since the earlier record", record.changes or ["None."])
    yield from _section("What a pass does not prove", record.not_proved)


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> Iterator[str]:
    yield ""
    for row in (header, ("---",) * len(header), *rows):
        yield f"| {' | '.join(map(_plain, row))} |"


def _section(title: str, items: list[str]) -> Iterator[str]:
    if items:
        yield from ("", f"## {title}", "", *(f"- {_plain(item)}" for item in items))


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
