"""Mistakes in the configuration, and the messages that help to correct them."""

import difflib
from collections.abc import Iterable

from spanwarden.errors import UserError


class ConfigError(UserError):
    """The user's mistake. The message says where it is, and never quotes a secret."""


class InvalidAt(ValueError):
    """Raised by a section's validator to point at one key inside the section."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def nearest(name: str, valid: Iterable[str], cutoff: float = 0.5) -> str | None:
    by_lower_case = {candidate.lower(): candidate for candidate in valid}
    matches = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    names = list(valid)
    match = nearest(name, names)
    hint = f"did you mean {match!r}?" if match else f"choose from {', '.join(names)}"
    return f"unknown {kind} {name!r}; {hint}"
