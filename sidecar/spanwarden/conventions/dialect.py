"""Reads the data files in `dialects/`.

In a key, `{a,b}` stands for each alternative and `*` for any text. A file may hold:

| Entry | Meaning |
|---|---|
| `namespaces` | Key and event name prefixes that make a record a GenAI record |
| `libraries`, `library_words`, `scopes` | Library names, found anywhere in a name; as a whole word; alone |
| `metadata` | Keys that are kept |
| `labels`, `naming`, `error_types` | Keys that are kept unless their value is free text |
| `source_files` | Kept keys for the path of the code that wrote the record, which may lie in a library |
| `stack_traces`, `urls`, `url_queries`, `statements`, `parameters` | Keys whose value is masked |
| `content` | For each class, keys that are removed everywhere |
| `content_by_operation` | The same, for a key whose class depends on the kind of span |
| `content_by_scope` | For the first words of a scope's name, the metadata keys that hold content there |
| `record_content` | Keys too plain to mean content outside a GenAI record. Class `*` is that of the event |
| `events` | The class of each event's content |
| `span_names`, `content_names` | Patterns for names that are not free text, and for names that are |
| `content_names_beside` | For a key, the pattern for span names that are free text if the span has that key |
| `facts` | For each fact, the keys that hold it, best first |
| `operations` | For a key that holds a span kind, the conventional operation of each value |
| `operations_by_name` | For a span with no operation or kind, the one that its name or an event's implies |
| `not_calls` | Endings of the names of spans that have the kind of a model call, but are none |
| `named_by_span` | Span kind keys of the dialects in which an agent or tool has its span's name |
| `methods` | Endings of such a name that are not part of the agent's |
| `fails_by_event` | Span kind keys of the dialects that mark a failure only by an `exception` event |
| `pauses` | Exception types that mean a pause or a jump, and no failure |
| `records_no_model_calls` | Providers, and first words of scopes, whose agents have no model call spans |
| `results`, `requests` | Further keys for a tool span's result; keys for the tool calls a model asks for |
| `failed_results` | How the result starts that a framework writes for a tool that failed |
| `deprecated` | The successor of each deprecated key |
| `capture_switches` | For a scope's name or its first words, the setting that turns content capture off |
"""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Final

from spanwarden import conventions

CONVENTIONS_VERSION: Final = "1.41.1"

_ALTERNATIVES: Final = re.compile(r"\{([^{}]*)\}")


def expand(patterns: list[str]) -> list[str]:
    """Spells out every `{a,b}`."""
    keys: list[str] = []
    for pattern in patterns:
        group = _ALTERNATIVES.search(pattern)
        if group is None:
            keys.append(pattern)
        else:
            head, tail = pattern[: group.start()], pattern[group.end() :]
            keys.extend(expand([head + choice + tail for choice in group[1].split(",")]))
    return keys


def _load() -> list[dict[str, Any]]:
    """The conventions' own file comes first, so that its keys outrank those of the other dialects."""
    folder = Path(conventions.__file__).parent / "dialects"
    paths = sorted(folder.glob("*.toml"), key=lambda path: (path.stem != "otel", path.stem))
    return [tomllib.loads(path.read_text("utf-8")) for path in paths]


DIALECTS: Final = _load()


def gather(entry: str) -> list[str]:
    """One list entry of all dialects, as written."""
    return [item for dialect in DIALECTS for item in dialect.get(entry, [])]


def gather_table(entry: str) -> list[tuple[str, Any]]:
    """The rows of one table entry of all dialects."""
    return [row for dialect in DIALECTS for row in dialect.get(entry, {}).items()]


def expand_rows(rows: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A table with every `{a,b}` in its keys spelt out."""
    return {key: value for pattern, value in rows for key in expand([pattern])}
