"""Turns a request's content into objects, and back: an encrypted one, or the upload hook's plain files."""

import base64
import json
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from spanwarden.conventions.catalogue import OTHER_CONTENT_REF
from spanwarden.otlp.inflate import zstd
from spanwarden.redaction.removed import RemovedContent
from spanwarden.vault import packs
from spanwarden.vault.errors import VaultError
from spanwarden.vault.keys import Keys
from spanwarden.vault.names import ENCRYPTED, TRACES, Names, folder, member_name, pack_name

# How the upload hook ends its names. Other content goes by its class.
_HOOK_SUFFIXES = {
    "gen_ai.input.messages_ref": "inputs",
    "gen_ai.output.messages_ref": "outputs",
    "gen_ai.system_instructions_ref": "system_instruction",
    "gen_ai.tool.definitions_ref": "tool.definitions",
    OTHER_CONTENT_REF: "other",
}
_ATTRIBUTES = {suffix: attribute for attribute, suffix in _HOOK_SUFFIXES.items()}
_INDEX = "index"


class Written(NamedTuple):
    objects: dict[str, bytes]
    paths: list[str]
    """For each piece of content, the end of its reference."""


class Content(NamedTuple):
    """One piece of stored content. That of a plain file has no span id or attribute."""

    path: str
    value: object
    span_id: str | None = None
    attribute: str | None = None


def to_json(value: object) -> bytes:
    return orjson.dumps(value, default=_base64)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def write_encrypted(by_trace: dict[str, list[RemovedContent]], names: Names, keys: Keys) -> Written:
    """Makes one object. That of a single trace lies in the trace's folder, where it needs no link."""
    texts = {
        trace: to_json([(each.span_id, each.attribute, each.content()) for each in removed])
        for trace, removed in by_trace.items()
    }
    stems = {trace: names.stem(trace, text) for trace, text in texts.items()}
    pack = pack_name(names.stem("pack", "".join(sorted(stems.values())).encode())) if len(stems) > 1 else None
    written, members = Written({}, []), {}
    compressor = zstd.ZstdCompressor(1)
    for trace, text in texts.items():
        name = member_name(pack, trace) if pack else f"{folder(TRACES, trace)}/{stems[trace]}{ENCRYPTED}"
        members[trace] = keys.encrypt(name, compressor.compress(text, compressor.FLUSH_FRAME))
        written.paths.extend([f"{name}/{place}" for place in range(len(by_trace[trace]))])
        if not pack:
            written.objects[name] = members[trace]
    if pack:
        written.objects[pack] = packs.join(members)
    return written


def read_encrypted(name: str, data: bytes, keys: Keys) -> list[Content]:
    rows = orjson.loads(zstd.decompress(keys.decrypt(name, data)))
    return [
        Content(f"{name}/{place}", value, span_id, attribute)
        for place, (span_id, attribute, value) in enumerate(rows)
    ]


def write_plain(by_trace: dict[str, list[RemovedContent]], names: Names, file_format: str) -> Written:
    written = Written({}, [])
    for trace, removed in by_trace.items():
        for each in removed:
            data, extension = _plain_file(each.content(), file_format)
            suffix = _HOOK_SUFFIXES.get(each.attribute, each.content_class)
            name = f"{folder(TRACES, trace)}/{names.stem(trace, data)}_{suffix}.{extension}"
            written.objects[name] = data
            written.paths.append(name)
    return written


def read_plain(name: str, data: bytes) -> Content:
    """Reads a plain file. An array or object comes back as JSON text, as nearly all were sent."""
    try:
        if name.endswith(".jsonl"):
            rows = [json.loads(line) for line in data.splitlines()]
            return Content(name, _compact([{k: v for k, v in row.items() if k != _INDEX} for row in rows]))
        value = orjson.loads(data)
    except (ValueError, AttributeError):
        raise VaultError(f"{name} is damaged: it is not the JSON that was stored") from None
    return Content(name, data.decode().removesuffix("\n") if isinstance(value, list | dict) else value)


def plain_attribute(name: str) -> str:
    """The reference that a plain file is for, as far as its name tells. Most others hold a map of keys."""
    suffix = name.rpartition(".")[0].rpartition("/")[2].partition("_")[2]
    return _ATTRIBUTES.get(suffix, OTHER_CONTENT_REF)


def _plain_file(value: object, file_format: str) -> tuple[bytes, str]:
    """A plain file's bytes and extension. A JSON array or object is kept; other text becomes a string."""
    data = value.encode() if isinstance(value, str) and _is_document(value) else to_json(value)
    if file_format == "jsonl":
        with suppress(RecursionError, ValueError):
            # Unlike orjson, this parser keeps large integers. It gives up sooner on deep nesting.
            rows = json.loads(data)
            if rows and isinstance(rows, list) and all(map(_takes_an_index, rows)):
                return "".join(
                    _compact(row | {_INDEX: at}) + "\n" for at, row in enumerate(rows)
                ).encode(), file_format
    return data + b"\n", "json"


def _takes_an_index(row: object) -> bool:
    return isinstance(row, dict) and _INDEX not in row


def _is_document(text: str) -> bool:
    try:
        return isinstance(orjson.loads(text), list | dict)
    except orjson.JSONDecodeError:
        return False


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
