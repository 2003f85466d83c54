"""Reads the tool calls that a model asks for. The audit, the repair and the monitors all use this reader.

It goes by shape, since libraries record their provider's own format: that of OpenAI, Anthropic, Gemini,
Bedrock, LangChain, Vercel or the conventions.
"""

import re
from typing import Any, Final

import orjson
from mypy_extensions import i64

from spanwarden.conventions import catalogue
from spanwarden.conventions.classes import COUNTED_CLASSES
from spanwarden.otlp.wire import values
from spanwarden.otlp.wire.batch import Batch, Node
from spanwarden.otlp.wire.primitives import read_extent
from spanwarden.otlp.wire.search import find

Call = dict[str, Any]

# A reply that calls tools is short, and a longer one is not parsed while its request waits.
MAX_OUTPUT_BYTES: Final = 64 * 1024
# No library nests its calls half as deeply.
_MAX_DEPTH: Final = 16

CALL_KEYS: Final = ("tool_calls", "toolCalls", "function_call", "functionCall", "toolUse", "toolRequest")
"""Each holds a call, or a list of calls."""
ID_KEYS: Final = ("call_id", "tool_call_id", "toolCallId", "toolUseId", "tool_use_id", "id")
_CALL_KEYS: Final = frozenset(CALL_KEYS)
_ID_KEYS: Final = list(ID_KEYS)
_NAME_KEYS: Final = ["name", "toolName", "tool_name"]
_ARGUMENT_KEYS: Final = ["arguments", "args", "input"]
_CALL_TYPES: Final = frozenset(["toolcall", "tooluse", "functioncall"])
# What a model writes is not searched, and neither is the history that some libraries repeat in a reply.
_CONTAINERS: Final = frozenset(["parts", "choices", "message", "content", "output", "generations"])

_OUTPUT: Final[i64] = COUNTED_CLASSES.index("output_messages")
# Some dialects have one key for the output of any span.
_ANY_OUTPUT: Final[i64] = catalogue.BY_OPERATION | catalogue.RESULT
_flattened: Final = re.compile(r"(.*\.0\..*tool_calls\.\d+)\.(?:tool_call\.)?(?:function\.)?(id|name)")
_loads: Final = orjson.loads


def is_call(part: Call) -> bool:
    """Whether the `type` of a message's part says that it is a tool call."""
    kind = part.get("type")
    if not isinstance(kind, str) or kind == "text":
        return False
    return kind == "tool_call" or kind[:64].lower().replace("_", "").replace("-", "") in _CALL_TYPES


def call_id(call: Call) -> str:
    """Empty if the call has none."""
    # The conventions' own form is by far the commonest, and the audit reads it for every call.
    found = call.get("id") if call.get("type") == "tool_call" else None
    if found is None:
        found = _field(call, _ID_KEYS)
    return str(found) if isinstance(found, (str, int)) else ""


def tool_name(call: Call) -> str:
    found = _field(call, _NAME_KEYS)
    return found if isinstance(found, str) else ""


def call_arguments(call: Call) -> object:
    """As they were recorded, which is often as JSON text. None if they were not."""
    return _field(call, _ARGUMENT_KEYS)


def _field(call: Call, names: list[str]) -> object:
    """OpenInference wraps a call in `tool_call`, and OpenAI puts a part of it under `function`."""
    wrapped = call.get("tool_call")
    if isinstance(wrapped, dict):
        call = wrapped
    function = call.get("function")
    for name in names:
        value = function.get(name) if isinstance(function, dict) else None
        if value is None:
            value = call.get(name)
        if value is not None:
            return value
    return None


def calls_in_record(batch: Batch, node: Node) -> list[Call]:
    """The calls in all the output attributes of a model call's span, or of one of its events."""
    calls: list[Call] = []
    flattened: dict[str, Call] = {}
    for row in range(node.first, node.last):
        key = batch.key(row)
        if key.treatment != catalogue.CONTENT:
            continue
        if key.content == _OUTPUT and ".tool_calls." in key.name:
            match = _flattened.fullmatch(key.name)
            if match is not None:
                flattened.setdefault(match[1], {})[match[2]] = batch.text(row)
        elif key.content == _OUTPUT or key.traits & _ANY_OUTPUT == _ANY_OUTPUT:
            calls.extend(calls_in_row(batch, row, False))
    return calls + list(flattened.values())


def calls_in_row(batch: Batch, row: i64, first_message_only: bool, expected: bool = False) -> list[Call]:
    """The calls in one attribute. In the conventions' output, each further message is another choice.

    Unless calls are `expected`, as after such a finish reason, a text that mentions none is not parsed.
    """
    calls: list[Call] = []
    output = _parse(batch, row, expected)
    if first_message_only and isinstance(output, list) and len(output) > 1:
        first = output[0]
        if isinstance(first, dict) and ("parts" in first or "role" in first):
            output = first
    _search(output, False, _MAX_DEPTH, calls)
    return calls


def _parse(batch: Batch, row: i64, expected: bool) -> object:
    start, end = batch.value_extent(row)
    data = batch.data
    if end - start > MAX_OUTPUT_BYTES:
        return None
    if not expected and find(data, b"tool", start, end) < 0 and find(data, b"_call", start, end) < 0:
        return None
    try:
        if batch.kind(row) != values.STRING:
            return batch.value(row)
        start, end = read_extent(data, start + 1, end)
        return _loads(data[start:end])
    except ValueError:
        return None


def _search(value: object, under_call_key: bool, depth: i64, calls: list[Call]) -> None:
    if depth == 0:
        return
    if isinstance(value, list):
        for item in value:
            _search(item, under_call_key, depth - 1, calls)
    elif isinstance(value, dict):
        if under_call_key or is_call(value) or "toolCallId" in value or "function" in value:
            calls.append(value)
            return
        for key, item in value.items():
            if not isinstance(item, str) and (key in _CONTAINERS or key in _CALL_KEYS):
                _search(item, key in _CALL_KEYS, depth - 1, calls)
