"""Finds what a record is and whose it is, as `conventions.identity` and `conventions.names` do."""

import re

from spanwarden.collector import keys, shapes
from spanwarden.collector.ottl import Script, any_key, either, matches, text, texts, whole
from spanwarden.conventions import facts, names
from spanwarden.conventions.catalogue import CONTENT_NAMES_BESIDE, FACT_OF, NAMING, SOURCE_FILE
from spanwarden.conventions.identity import (
    CONVENTIONAL_OPERATIONS,
    NAMED_AFTER,
    OPERATIONS,
    SUBJECTS,
    TOOLS_CALL,
)


def _keys_of(fact: int) -> list[str]:
    """Best first."""
    return [key for key, (found, _) in sorted(FACT_OF.items(), key=lambda item: item[1]) if found == fact]


def read_text(script: Script, name: str, attributes: str, fact: int) -> str:
    """A variable that holds the fact, or the empty string."""
    candidates = [f"{attributes}[{text(key)}]" for key in _keys_of(fact)]
    value = script.let(name, f"Coalesce([{', '.join(candidates)}])")
    script.let(name, '""', f"not IsString({value})")
    script.replace(value, whole('"(.*)"'), "$1")
    return value


def read_operation(script: Script, attributes: str) -> str:
    own = read_text(script, "own operation", attributes, facts.OPERATION)
    operation = script.let("operation", own)
    with script.when(script.flag("dialect", f"not {matches(own, whole(either(sorted(OPERATIONS))))}")):
        kind = script.let("span kind", '""')
        for key in reversed(_keys_of(facts.SPAN_KIND)):
            value = f"{attributes}[{text(key)}]"
            script.let("span kind", f'Concat([{text(key)}, {value}], " ")', f"IsString({value})")
        spellings: dict[str, list[str]] = {}
        for key, table in OPERATIONS.items():
            for word, conventional in table.items():
                spellings.setdefault(conventional, []).append(f'{re.escape(key)} "?{re.escape(word)}"?')
        for conventional, patterns in spellings.items():
            script.let("operation", text(conventional), matches(kind, whole(either(patterns))))
        method = read_text(script, "method", attributes, facts.MCP_METHOD)
        script.let("operation", '"execute_tool"', f"{method} == {text(TOOLS_CALL)}")
    return operation


def conventional_name(script: Script) -> str:
    """A variable that holds the name that stands in for a span's free text."""
    name = script.let("name", read_operation(script, "span.attributes"))
    method = read_text(script, "method", "span.attributes", facts.MCP_METHOD)
    script.let("name", method, f'{method} != ""')
    bare = [f"span.attributes[{text(key)}] == nil" for fact in SUBJECTS for key in _keys_of(fact)]
    starts = matches("span.name", f"^{either(sorted(CONVENTIONAL_OPERATIONS))} ")
    failed_bare = " and ".join([f'{name} == ""', "span.status.code == STATUS_CODE_ERROR", starts, *bare])
    script.let("name", 'Split(span.name, " ")[0]', failed_bare)
    script.let("name", text(names.OTHER), f'{name} == ""')
    subject = script.let("subject", '""')
    for fact in dict.fromkeys(NAMED_AFTER.values()):
        operations = [operation for operation, found in NAMED_AFTER.items() if found == fact]
        with script.when(script.flag(f"named after {fact}", matches(name, whole(either(operations))))):
            read_text(script, "subject", "span.attributes", fact)
    return script.let("name", f'Concat([{name}, {subject}], " ")', f'{subject} != ""')


def is_free_text(name: str) -> str:
    words = matches(name, whole(names.WORDS))
    fixed = matches(name, whole(f"|{names.TEMPLATE}|{names.DIALECT_NAMES}"))
    return (
        f"({matches(name, whole(shapes.TOO_LONG))} or {matches(name, whole(names.CONTENT_NAMES))}"
        f" or ({words} and {matches(name, names.NOT_WORDS)}) or not ({words} or {fixed}))"
    )


def has_free_name() -> str:
    """The condition that a span's name may hold content."""
    beside = [
        f"(span.attributes[{text(key)}] != nil and {matches('span.name', whole(pattern))})"
        for key, pattern in CONTENT_NAMES_BESIDE.items()
    ]
    return f"({' or '.join([*beside, is_free_text('span.name')])})"


def mark_by_names(script: Script, mark: str, lines: str) -> None:
    """Sets `mark` if one of the lines of text is in a GenAI namespace or holds a library's name."""
    starts = any_key([*(f"{namespace}*" for namespace in names.NAMESPACES), *names.SCOPES])
    spaced = [
        either([word, *(f"{word[:at]} {word[at:]}" for at in range(1, len(word)))])
        for word in sorted(names.LIBRARY_WORDS)
    ]
    script.call("set", mark, "true", where=matches(lines, f"(?m)^{starts}$"))
    with script.when(f'{mark} == nil and {lines} != ""'):
        words = script.let("words", lines)
        script.replace(words, "([a-z0-9])([A-Z])", "$1 $2")
        script.replace(words, "([A-Z])([A-Z][a-z])", "$1 $2")
        script.replace(words, r"[^A-Za-z0-9\n]+", " ")
        script.call("set", mark, "true", where=matches(words, rf"(?i)\b{either(spaced)}\b"))
        script.replace(words, " ", "")
        script.call("set", mark, "true", where=matches(words, f"(?i){either(sorted(names.LIBRARIES))}"))


def mark_by_record(script: Script, mark: str, attributes: str, event_name: str = '""') -> None:
    """Sets `mark` if the keys or names of a span, event or log record make a GenAI record."""
    with script.when(f"{mark} == nil"):
        found = script.select("found", attributes, keys.GENAI)
        script.delete(found, any_key(keys.NOT_GENAI))
        script.call("set", mark, "true", where=f"Len({found}) > 0")
        script.let("found", attributes)
        if script.context == "log":
            script.call("set", f'{found}["log.body"]', "log.body")
        script.overwrite_values(found, "")
        script.call("stringify_all", found)
        nested = script.let("nested", f'Concat(Values({found}), "")')
        script.replace(nested, f'"{any_key(keys.NOT_GENAI)}":', "")
        script.call(
            "set", mark, "true", where=matches(nested, f'[{{,]"{keys.GENAI}":'.replace(".*", '[^"]*'))
        )
        script.let("found", attributes)
        script.call("keep_keys", found, texts(keys.with_trait(NAMING)))
        script.call("stringify_all", found)
        files = script.select("files", attributes, any_key(keys.with_trait(SOURCE_FILE)))
        script.call("stringify_all", files)
        script.replace_values(files, whole(f"{names.IN_PACKAGE}.*|.*"), "$1")
        script.merge(found, files, "upsert")
        lines = script.let("names", f'Concat([{event_name}, Concat(Values({found}), "\\n")], "\\n")')
    with script.when(f'{mark} == nil and {lines} != "\\n"'):
        mark_by_names(script, mark, lines)
