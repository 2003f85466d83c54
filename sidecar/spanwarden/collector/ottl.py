"""Writes OTTL, the language of the transform processor, and the Go regular expressions inside it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby

from spanwarden.conventions.catalogue import key_pattern

NOTHING = r"[^\s\S]"
"""The pattern that matches no text."""

CLASS_OR_ESCAPE = r"\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^]\\])*\]|\\."
_PYTHON_ONLY = re.compile(rf"{CLASS_OR_ESCAPE}|[*+]\+|\{{1,\d{{4}}\}}")
_GROUP = re.compile(rf"({CLASS_OR_ESCAPE})|\((?!\?)")


def text(value: str) -> str:
    """A string literal in printable ASCII, so that no value can end the string, a comment or the line."""
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + re.sub(r"[^ -~]", lambda character: f"\\U{ord(character[0]):08x}", escaped) + '"'


def texts(values: Iterable[str]) -> str:
    return f"[{', '.join(map(text, values))}]"


def any_key(keys: Iterable[str]) -> str:
    """The pattern for keys in which `*` matches any text. Shared beginnings are written once."""
    return _tree(sorted({tuple(re.split(r"(?<=\.)", key)) for key in keys}))


def _tree(paths: list[tuple[str, ...]]) -> str:
    branches = [
        key_pattern(head[0]) + _tree([path[1:] for path in group]) if head else ""
        for head, group in groupby(paths, lambda path: path[:1])
    ]
    return either(branches)


def either(patterns: Iterable[str]) -> str:
    choices = list(patterns) or [NOTHING]
    return choices[0] if len(choices) == 1 and "|" not in choices[0] else f"(?:{'|'.join(choices)})"


def whole(pattern: str) -> str:
    return f"(?s)^(?:{pattern})$"


def from_python(pattern: str) -> str:
    """Go has no possessive quantifier, repeats at most 1,000 times, and takes `\\w` for ASCII alone."""

    def translate(match: re.Match[str]) -> str:
        token = match[0]
        if token[0] == "[":
            return token.replace(r"\w", r"\pL\pN_")
        return {r"\w": r"[\pL\pN_]", "*+": "*"}.get(token, token if token[0] == "\\" else "+")

    return _PYTHON_ONLY.sub(translate, pattern)


def without_groups(pattern: str) -> str:
    return _GROUP.sub(lambda match: match[1] or "(?:", pattern)


def matches(value: str, pattern: str) -> str:
    return f"IsMatch({value}, {text(pattern)})"


def any_of(conditions: Iterable[str]) -> str:
    return f"({' or '.join(conditions) or 'false'})"


@dataclass(frozen=True)
class Comment:
    text: str


@dataclass
class Script:
    """The statements for one context. OTTL has no loops or blocks, so a condition is put on each."""

    context: str
    purpose: str
    condition: str = ""
    lines: list[str | Comment] = field(default_factory=list)
    _conditions: list[str] = field(default_factory=list)

    def variable(self, name: str) -> str:
        return f"{self.context}.cache[{text(name)}]"

    def note(self, comment: str) -> None:
        self.lines.append(Comment(comment))

    def call(self, editor: str, *arguments: str, where: str = "") -> None:
        conditions = " and ".join(filter(None, [*self._conditions, where]))
        self.lines.append(f"{editor}({', '.join(arguments)})" + (conditions and f" where {conditions}"))

    def let(self, name: str, value: str, where: str = "") -> str:
        self.call("set", self.variable(name), value, where=where)
        return self.variable(name)

    def flag(self, name: str, condition: str) -> str:
        """Evaluates a condition once. The result is false where the enclosing conditions are."""
        return f"{self.let(name, 'true', condition)} == true"

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        self._conditions.append(condition)
        yield
        self._conditions.pop()

    def select(self, name: str, source: str, pattern: str) -> str:
        """A copy of the entries of a map whose key matches."""
        part = self.let(name, source)
        self.call("keep_matching_keys", part, text(whole(pattern)))
        return part

    def delete(self, target: str, pattern: str, where: str = "") -> None:
        self.call("delete_matching_keys", target, text(whole(pattern)), where=where)

    def replace(self, target: str, pattern: str, replacement: str, where: str = "") -> None:
        self.call("replace_pattern", target, text(pattern), text(replacement), where=where)

    def replace_values(self, target: str, pattern: str, replacement: str, where: str = "") -> None:
        """Acts on the strings of a map."""
        self.call("replace_all_patterns", target, '"value"', text(pattern), text(replacement), where=where)

    def overwrite_values(self, target: str, replacement: str, glob: str = "*") -> None:
        """Acts on the strings of a map, without reading through them."""
        self.call("replace_all_matches", target, text(glob), text(replacement))

    def merge(self, target: str, source: str, strategy: str = "update") -> None:
        self.call("merge_maps", target, source, text(strategy))
