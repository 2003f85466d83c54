"""JSON text to Python values, as leniently as real senders need."""

import json
import re
from collections.abc import Iterator

import orjson

from spanwarden.otlp.errors import LimitError, MalformedError

# 64 MiB of short attributes has six million. The limit bounds the time that any body can take.
MAX_VALUES = 8_000_000

_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")
# The parser points at the start of a token that it cannot finish. This is the longest but for strings.
_LONGEST_TOKEN = len("-Infinity")


class CutError(MalformedError):
    """The input is right as far as it goes, but ends too early."""


class _LenientFloat(float):
    """It may not be finite. orjson would write such a float as null, but refuses to write a subclass."""


_LENIENT = json.JSONDecoder(parse_float=_LenientFloat, parse_constant=_LenientFloat)


def documents(body: bytes) -> Iterator[object]:
    """The JSON values that follow one another in `body`."""
    try:
        value = orjson.loads(body)
    except orjson.JSONDecodeError:
        # Senders do write what orjson refuses: half a surrogate pair, invalid UTF-8, a bare NaN.
        yield from _lenient_documents(body.decode("utf-8", "replace"))
    else:
        yield value


def document(body: bytes) -> object:
    """The one value in `body`. Nothing at all counts as an empty object."""
    found = documents(body)
    first = next(found, {})
    for _ in found:
        raise MalformedError("the body holds more than one JSON document")
    return first


def dumps(value: object) -> bytes:
    """The inverse of `document`."""
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        pass
    try:
        return json.dumps(value).encode()
    except RecursionError:
        raise LimitError("nesting", "the JSON is nested too deeply") from None


def lenient_scalar(text: bytes) -> object:
    """A string or a number that orjson refuses. Raises ValueError."""
    return _LENIENT.decode(text.decode("utf-8", "replace"))


def check_values(count: int) -> None:
    """This module is not compiled, so the call also lets other threads run during a long scan."""
    if count > MAX_VALUES:
        raise LimitError("values", f"the JSON has more than {MAX_VALUES:,} values")


def _lenient_documents(text: str) -> Iterator[object]:
    at = 0
    while start := _NOT_SPACE.search(text, at):
        try:
            value, at = _LENIENT.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise _explain(error) from None
        except RecursionError:
            raise LimitError("nesting", "the JSON is nested too deeply") from None
        except ValueError:
            raise MalformedError("the JSON has a number with thousands of digits") from None
        yield value


def _explain(error: json.JSONDecodeError) -> MalformedError:
    rest = error.doc[error.pos :].rstrip()
    in_last_token = len(rest) < _LONGEST_TOKEN and error.pos > 0 and not rest.endswith(("}", "]"))
    if in_last_token or error.msg.startswith("Unterminated string"):
        return CutError("the JSON ends too early")
    line = f"line {error.lineno}, " if error.lineno > 1 else ""
    cause = error.msg.removesuffix(" at")
    return MalformedError(f"not valid JSON: {cause[0].lower()}{cause[1:]} at {line}column {error.colno}")
