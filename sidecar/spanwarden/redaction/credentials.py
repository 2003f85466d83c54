"""Keeps credentials out of the content that is handed over for storing."""

import re
from typing import Final

from mypy_extensions import i64

from spanwarden.conventions import catalogue
from spanwarden.conventions.classes import COUNTED_CLASSES, CREDENTIALS
from spanwarden.otlp.wire.keys import Key, KeyTable
from spanwarden.redaction.urls import SECRET_NAME, mask_reference, mask_url_secrets

_CREDENTIALS: Final[i64] = COUNTED_CLASSES.index(CREDENTIALS)
_secret_key: Final = re.compile(
    rf"(?:^|[._-]|api|access|secret|client|auth)(?:{SECRET_NAME})$", re.IGNORECASE
)
_IN_URLS: Final = (catalogue.URL, catalogue.URL_QUERY)
# Enough nested keys to spell any catalogued header.
_MAX_PATH: Final = 4


def _namespaces_of_credentials() -> tuple[str, ...]:
    keys = [entry.key for entry in catalogue.ENTRIES if entry.content_class == CREDENTIALS]
    return tuple({key.partition(".")[0] for key in keys})


_HEADER_STARTS: Final = _namespaces_of_credentials()


def is_credential(key: Key) -> bool:
    """A key that no list names is judged by how it ends."""
    if key.treatment == catalogue.UNLISTED:
        return _secret_key.search(key.name) is not None
    return key.content == _CREDENTIALS


def without_credentials(key: Key, value: object, keys: KeyTable) -> object:
    if not isinstance(value, str):
        return _without_entries(value, [key.name], keys)
    if key.treatment in _IN_URLS or key.name == catalogue.URL_FRAGMENT:
        return mask_url_secrets(value)
    if key.treatment == catalogue.REFERENCE:
        return mask_reference(value) or value
    return value


def _without_entries(value: object, path: list[str], keys: KeyTable) -> object:
    """Inside content only catalogued keys count: a tool's argument may well be called `key`."""
    if isinstance(value, list):
        return [_without_entries(item, path, keys) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for name, item in value.items():
        inner = [*path[1 - _MAX_PATH :], name]
        if _spells_credential(inner, keys):
            continue
        if isinstance(item, str) and item.startswith(("http://", "https://")):
            kept[name] = without_credentials(keys.named(name), item, keys)
        else:
            kept[name] = _without_entries(item, inner, keys)
    return kept


def _spells_credential(path: list[str], keys: KeyTable) -> bool:
    for first in range(len(path)):
        if (
            path[first].startswith(_HEADER_STARTS)
            and keys.named(".".join(path[first:])).content == _CREDENTIALS
        ):
            return True
    return False
