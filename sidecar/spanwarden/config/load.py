"""Joins flags, variables and the file, in that order of precedence."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from spanwarden.config.document import Document
from spanwarden.config.errors import ConfigError, InvalidAt, nearest
from spanwarden.config.root import Config
from spanwarden.config.values import Listed, Section

Keys = tuple[str, ...]

PREFIX = "SPANWARDEN_"
CONFIG_VARIABLE = f"{PREFIX}CONFIG"
FLAGS: dict[str, Keys] = {
    "upstream": ("upstream", "endpoint"),
    "profile": ("audit", "profile"),
    "data_dir": ("data_dir",),
    "grpc": ("listen", "grpc"),
    "http": ("listen", "http"),
    "metrics": ("listen", "metrics"),
    "console": ("listen", "console"),
}

_WORDING = {
    "missing": "this key is required",
    "model_type": "expected keys and values beneath it",
    "dict_type": "expected keys and values beneath it",
    "string_type": "expected one piece of text",
    "string_too_short": "this cannot be empty",
    "too_short": "this cannot be empty",
    "bool_parsing": "expected true or false",
    "int_parsing": "expected a whole number",
    "byte_size": "expected a size such as 512KiB, 64MiB or 1GiB",
    "byte_size_unit": "expected a size such as 512KiB, 64MiB or 1GiB",
}


def load_config(path: Path | None = None, **flags: object) -> Config:
    """Raises ConfigError. `flags` are named as in FLAGS, and one that is None was not given."""
    path = config_path(path)
    document = Document(path) if path else None
    values = document.values if document else {}
    sources: dict[Keys, str] = {}
    for source, keys, value in _overrides(flags):
        values = _with(values, keys, value)
        sources[keys] = source
    try:
        return Config.model_validate(values, context={"folder": path.absolute().parent if path else Path()})
    except ValidationError as error:
        raise ConfigError(explain(error, sources, document)) from None


def explain(
    error: ValidationError, sources: Mapping[Keys, str] | None = None, document: Document | None = None
) -> str:
    """One line for each mistake."""
    # A list whose only item is wrong is also reported as too short, which would mislead.
    problems = [problem for problem in error.errors() if problem["type"] != "too_short"] or error.errors()
    return "\n".join(_describe(problem, sources or {}, document) for problem in problems)


def config_path(path: Path | None) -> Path | None:
    named = os.environ.get(CONFIG_VARIABLE)
    return path or (Path(named) if named else None)


def variables() -> dict[str, Keys]:
    """The keys that each variable sets. A later variable wins over an earlier one."""
    by_key = {PREFIX + "_".join(keys).upper(): keys for keys in _leaves(Config, ())}
    return by_key | {PREFIX + flag.upper(): keys for flag, keys in FLAGS.items()}


def misspelt_variables() -> Iterator[str]:
    """Warnings rather than errors, as Kubernetes sets SPANWARDEN_PORT and more for a Service of that name."""
    known = [name.removeprefix(PREFIX) for name in (*variables(), CONFIG_VARIABLE)]
    for name in os.environ:
        rest = name.removeprefix(PREFIX)
        if rest != name and rest not in known and (match := nearest(rest, known, cutoff=0.85)):
            yield f"{name} sets nothing; did you mean {PREFIX}{match}?"


def _leaves(section: type[Section], above: Keys) -> Iterator[Keys]:
    for name, field in section.model_fields.items():
        options = get_args(field.annotation)
        kind = options[0] if type(None) in options else field.annotation
        if isinstance(kind, type) and issubclass(kind, Section):
            yield from _leaves(kind, (*above, name))
        else:
            yield (*above, name)


def _overrides(flags: Mapping[str, object]) -> Iterator[tuple[str, Keys, object]]:
    given = [(name, keys, os.environ.get(name) or None) for name, keys in variables().items()]
    for flag, value in flags.items():
        given.append((f"--{flag.replace('_', '-')}", FLAGS[flag], None if value is None else str(value)))
    for source, keys, text in given:
        if text is not None:
            is_path = keys[-1].endswith(("_file", "_dir"))
            yield source, keys, Path(text).expanduser().absolute() if is_path else Listed(text)


def _with(values: Any, keys: Keys, value: object) -> Any:
    if not keys:
        return value
    if not isinstance(values, dict | None):
        return values
    values = values or {}
    return values | {keys[0]: _with(values.get(keys[0]), keys[1:], value)}


def _describe(problem: ErrorDetails, sources: Mapping[Keys, str], document: Document | None) -> str:
    keys = problem["loc"]
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, InvalidAt):
        keys = (*keys, cause.key)
    message = str(cause) if cause else _WORDING.get(problem["type"], problem["msg"].replace("Input s", "s"))
    name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
    where = next((source for set_keys, source in sources.items() if keys[: len(set_keys)] == set_keys), None)
    if where is None and document:
        where = document.where(keys)
    return ": ".join(part for part in (where, name, message) if part)
