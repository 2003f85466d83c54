"""A YAML file as plain values that can be traced back to their lines."""

import os
import re
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import yaml

from spanwarden.config.errors import ConfigError

_VARIABLE = re.compile(r"\$\$(?=\{)|\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
# Rewordings of PyYAML's messages.
_ADVICE = {
    r"(undefined alias|undefined tag handle|for the tag) .*": (
        r"\1; put a value that starts with * or ! in quotes"
    ),
    r".*character '\\t' that cannot start.*": "this line has a tab, and YAML takes only spaces",
    r".*character '`' that cannot start.*": (
        "YAML cannot start with `; delete a Markdown fence, or put the value in quotes"
    ),
}


class _Loader(yaml.SafeLoader):
    """Guesses a scalar's type only where nothing is lost: `off`, `1.10` and `12:30` stay text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def scan_plain(self) -> Any:
        token: Any = super().scan_plain()
        if "\u00a0" in token.value:
            problem = (
                "this has a no-break space, as text from a web page does; type a plain one, or use quotes"
            )
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=token.start_mark)
        return token

    def construct_document(self, node: yaml.Node) -> Any:
        _refuse_duplicates(node, set())
        return super().construct_document(node)


def _refuse_duplicates(node: yaml.Node, visited: set[int]) -> None:
    if id(node) in visited or isinstance(node, yaml.ScalarNode):
        return
    visited.add(id(node))
    lines: dict[str, int] = {}
    for child in node.value:
        if isinstance(node, yaml.MappingNode):
            key, child = child
            if isinstance(key.value, str) and key.value in lines:
                problem = f"{key.value!r} is already set on line {lines[key.value]}; join the two"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            lines[str(key.value)] = key.start_mark.line + 1
        _refuse_duplicates(child, visited)


def _expand_variables(_loader: _Loader, node: yaml.Node) -> str:
    def expand(match: re.Match[str]) -> str:
        name, default = match.groups()
        value = "$" if name is None else os.environ.get(name) or default
        if value is None:
            problem = f"the environment variable {name} is not set"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        return value

    return _VARIABLE.sub(expand, node.value)


_Loader.add_constructor("tag:yaml.org,2002:str", _expand_variables)
for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "0|-?[1-9][0-9]{0,18}",
    "float": r"-?(?:0|[1-9][0-9]{0,7})\.(?:0|[0-9]{0,3}[1-9])",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            loader = _Loader(path.read_bytes())
            self._root = loader.get_single_node()
            values = None if self._root is None else loader.construct_document(self._root)
        except OSError as error:
            raise ConfigError(f"{path}: cannot read the config file: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            # PyYAML's own message quotes the line, which may hold a secret.
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            problem = ", ".join(part for part in (error.context, error.problem) if part)
            for pattern, advice in _ADVICE.items():
                problem = re.sub(pattern, advice, problem)
            raise ConfigError(f"{path}:{line}: {problem}") from None
        except (yaml.YAMLError, ValueError, RecursionError):
            raise ConfigError(f"{path}: the config file is not YAML text in UTF-8 or UTF-16") from None
        if not isinstance(values, dict | None):
            raise ConfigError(f"{path}:1: expected `key: value` lines, such as `upstream:` and `redaction:`")
        self.values: dict[str, Any] = values or {}

    def where(self, keys: Sequence[Hashable]) -> str:
        """`file:line` of the value at `keys`, or of as much of that path as the file has."""
        node, line = self._root, 0
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                for name, value in reversed(node.value):
                    if name.value == str(key):
                        node, line = value, name.start_mark.line
                        break
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
                node = node.value[key]
                line = node.start_mark.line
        return f"{self.path}:{line + 1}"
