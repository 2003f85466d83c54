"""Reads the ids of the tool calls that a model asked for, before its output is removed."""

import re
import zlib
from typing import Final

from spanwarden.conventions import catalogue, tool_calls
from spanwarden.conventions.identity import Identity
from spanwarden.otlp.wire.batch import Batch, Node

Request = tuple[int, str, int]
"""The id of the span that asked, the call's id, and the `digest` of the tool's name."""
Requests = dict[bytes, list[Request]]
"""By trace id."""

# Nothing else is taken from content.
_is_call_id: Final = re.compile(r"[A-Za-z0-9_.:|-]{1,128}").fullmatch
_crc32: Final = zlib.crc32


def digest(tool: str) -> int:
    """A checksum of a tool's name. The name itself is model output, so it is not kept."""
    return _crc32(tool.encode("utf-8", "replace"))


def read_requests(batch: Batch, found: Requests) -> None:
    """Adds to `found` the tool calls that models ask for in a batch that has not been redacted."""
    identity = Identity(batch)
    for section in batch.sections:
        for span in section.records:
            if span.traits & catalogue.SENSITIVE and _is_model_call(identity, span):
                calls = tool_calls.calls_in_record(batch, span)
                for event in span.parts:
                    calls.extend(tool_calls.calls_in_record(batch, event))
                if calls:
                    _add(calls, int(span.span_id), batch.trace_id(span), found)


def _add(calls: list[tool_calls.Call], span_id: int, trace_id: bytes, found: Requests) -> None:
    """A library may list one call twice under one id."""
    tools = {tool_calls.call_id(call): tool_calls.tool_name(call) for call in calls}
    for call_id, tool in tools.items():
        if _is_call_id(call_id):
            found.setdefault(trace_id, []).append((span_id, call_id, digest(tool)))


def _is_model_call(identity: Identity, span: Node) -> bool:
    identity.read(span)
    return identity.kind() == "model"
