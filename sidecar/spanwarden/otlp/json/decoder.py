"""OTLP/JSON to protobuf bytes, driven by the schema.

It reads what the specification prescribes and what the Collector also takes: snake_case keys, enum names,
and numbers with or without quotes. It also reads the names that OTLP had before 1.0, which Tempo still
writes. Unknown keys are ignored, unless that would lose every record of an envelope.
A key that is given twice is read like a field that is given twice in protobuf.
Errors name the path of a bad value and never quote it.
"""

from binascii import a2b_base64, a2b_hex
from typing import Final, final

from librt.strings import BytesWriter, write_f64_le, write_i64_le, write_u32_le
from mypy_extensions import i64, u8

from spanwarden.otlp import schema
from spanwarden.otlp.errors import MalformedError
from spanwarden.otlp.json.parser import document
from spanwarden.otlp.json.scanner import (
    CLOSE_LIST,
    CLOSE_OBJECT,
    NULL,
    OPEN_LIST,
    OPEN_OBJECT,
    QUOTE,
    Scanner,
)
from spanwarden.otlp.json.writer import Writer
from spanwarden.otlp.schema import SCHEMAS, Field, Message
from spanwarden.otlp.signals import SIGNALS, Signal
from spanwarden.otlp.wire import values
from spanwarden.otlp.wire.primitives import FIXED32, FIXED64, LENGTH, write_varint
from spanwarden.otlp.wire.search import equal

# A bad body up to this size is parsed, to explain it. Even the worst then takes under 200 MiB.
_PARSED_WHOLE: Final = 4 << 20
_MAX_KEY_SIZE: Final = 48
_URL_SAFE: Final = str.maketrans("-_", "+/")
# For each integer type: its width in bits, and whether it is signed.
_INTEGERS: Final = {
    schema.INT32: (32, True),
    schema.SINT32: (32, True),
    schema.ENUM: (32, True),
    schema.UINT32: (32, False),
    schema.UFIXED32: (32, False),
    schema.INT64: (64, True),
    schema.SFIXED64: (64, True),
    schema.UINT64: (64, False),
    schema.UFIXED64: (64, False),
}
_SIGN_BIT: Final = 2**63
_WORD: Final = 2**64
_FORMER_NAMES: Final = {
    "resource_spans": ("batches",),
    "scope": ("instrumentationLibrary", "instrumentation_library"),
    "scope_spans": ("instrumentationLibrarySpans", "instrumentation_library_spans"),
    "scope_logs": ("instrumentationLibraryLogs", "instrumentation_library_logs"),
    "scope_metrics": ("instrumentationLibraryMetrics", "instrumentation_library_metrics"),
    "log_records": ("logs",),
}
# The fields on the way from a request to its records.
_CARRIERS: Final = frozenset(
    [f"{level}_{signal}" for level in ("resource", "scope") for signal in ("spans", "logs", "metrics")]
    + ["spans", "log_records", "metrics", "data_points"]
    + ["gauge", "sum", "histogram", "exponential_histogram", "summary"]
)


@final
class _Shape:
    """A message's fields by the keys that JSON may give them."""

    def __init__(self, message: Message) -> None:
        self.members: dict[str, _Member] = {}
        self.by_size: list[list[_Member]] = [[] for _ in range(_MAX_KEY_SIZE)]
        """The members again, by the size of their quoted keys."""
        self.first: _Member | None = None
        self.nests = message.nests
        fields = message.fields.values()
        self.carriers = [field.json_name for field in fields if field.message and field.name in _CARRIERS]
        self.is_envelope = len(self.carriers) > 0
        self.is_request = message.name.endswith("Request")

    def add(self, key: str, member: "_Member") -> None:
        self.members[key] = member
        self.by_size[len(member.quoted)].append(member)


@final
class _Member:
    def __init__(self, key: str, field: Field, shape: _Shape | None) -> None:
        self.quoted = f'"{key}"'.encode()
        self.label: Final = self.quoted + b":"
        self.next: _Member | None = None
        """The one that most likely follows, as exporters write the fields in the schema's order."""
        self.field: Final = field
        self.shape: Final = shape
        self.is_former = key not in (field.json_name, field.name)
        self.is_carrier = field.name in _CARRIERS
        self.tag: i64 = field.number << 3 | (LENGTH if field.repeated else field.wire_type)
        bits, signed = _INTEGERS.get(field.type, (0, False))
        self.lowest: int = -(1 << bits - 1) if signed else 0
        self.highest: int = self.lowest + (1 << bits) - 1
        self.highest_word: i64 = min(self.highest, _SIGN_BIT - 1)


def _shape(message: Message, known: dict[str, _Shape]) -> _Shape:
    if message.name not in known:
        shape = known[message.name] = _Shape(message)
        for field in message.fields.values():
            inner = _shape(field.message, known) if field.message else None
            for key in dict.fromkeys([field.json_name, field.name, *_FORMER_NAMES.get(field.name, ())]):
                shape.add(key, _Member(key, field, inner))
        for field in list(message.fields.values())[::-1]:
            member = shape.members[field.json_name]
            member.next, shape.first = shape.first, member
    return known[message.name]


_SHAPES: Final = {signal: _shape(message, {}) for signal, message in SCHEMAS.items()}
REQUEST_KEYS: Final = {key: signal for signal in SIGNALS.values() for key in _SHAPES[signal].members}
"""The top-level keys of each signal's request."""


class _Misfit(Exception):
    """A value of the wrong kind. Each enclosing level adds its step to the path."""

    def __init__(self, expected: str) -> None:
        super().__init__(expected)
        self.expected = expected
        self.path = ""


def from_json(signal: Signal, body: bytes, limited: bool = True) -> bytes:
    """A sender's body is `limited` in what it may hold. A file is not."""
    try:
        return _request(_SHAPES[signal], Scanner(body, limited))
    except _Misfit as misfit:
        place = misfit.path.removeprefix(".") or "the document"
        problem = f"not an OTLP {signal.name} request in JSON: {place} must be {misfit.expected}"
    except MalformedError:
        if len(body) <= _PARSED_WHOLE:
            document(body)  # The parser names the line and column of a mistake.
        raise
    _check_syntax(body, limited)
    raise MalformedError(problem)


def _check_syntax(body: bytes, limited: bool) -> None:
    """Bad syntax, wherever it stands, is reported before a misfit, which it may have caused."""
    if len(body) <= _PARSED_WHOLE:
        document(body)
        return
    scanner = Scanner(body, limited)
    if not scanner.at_end():
        scanner.skip()


def _request(shape: _Shape, scanner: Scanner) -> bytes:
    writer = Writer()
    if not scanner.at_end():
        _message(scanner, writer, shape, 0)
    if not scanner.at_end():
        raise MalformedError(f"the body goes on after its JSON document, at byte {scanner.at:,}")
    return writer.finish()


def _message(scanner: Scanner, writer: Writer, shape: _Shape, depth: i64) -> None:
    if scanner.peek() != OPEN_OBJECT:
        raise _Misfit("an object")
    if shape.is_envelope:
        _envelope(scanner, writer, shape)
        return
    if shape.nests:
        depth += 1
        values.check_nesting(depth)
    member = shape.first
    more = scanner.enter()
    while more:
        if member is None or not scanner.accept(member.label):
            start, end = scanner.key()
            member = _find(scanner, shape, start, end)
        if member is None:
            scanner.skip()
        else:
            _member(scanner, writer, member, depth)
            member = member.next
        more = scanner.more(CLOSE_OBJECT)


def _envelope(scanner: Scanner, writer: Writer, shape: _Shape) -> None:
    """Writes a message that holds records. An unknown key could hide them, or a former one repeat them."""
    opening = scanner.at
    current: set[Field] | None = None
    has_records = has_strays = False
    more = scanner.enter()
    while more:
        start, end = scanner.key()
        member = _find(scanner, shape, start, end)
        if member is None:
            has_strays |= _skip_unknown(scanner, shape, scanner.parse(start, end))
        else:
            has_records |= member.is_carrier and scanner.is_filled()
            if member.is_former and current is None:
                current = _under_current_names(scanner.back_at(opening), shape)
            # Senders were allowed to write the same records under both names.
            if member.is_former and current and member.field in current:
                scanner.skip()
            else:
                _member(scanner, writer, member, 0)
        more = scanner.more(CLOSE_OBJECT)
    if has_strays and not has_records:
        raise _Misfit(f"an object with {' or '.join(shape.carriers)}, but its data is under unknown keys")


def _under_current_names(scanner: Scanner, shape: _Shape) -> set[Field]:
    """The fields that an object fills under their current names."""
    fields = set()
    more = scanner.enter()
    while more:
        start, end = scanner.key()
        member = _find(scanner, shape, start, end)
        if member is not None and not member.is_former and scanner.is_filled():
            fields.add(member.field)
        scanner.skip()
        more = scanner.more(CLOSE_OBJECT)
    return fields


def _skip_unknown(scanner: Scanner, shape: _Shape, key: object) -> bool:
    """Returns whether the value could be records. Refuses a request that has another signal's records."""
    is_filled = scanner.is_filled()
    is_set = bool(scanner.scalar()) or is_filled
    if is_set and shape.is_request and key in REQUEST_KEYS:
        other = REQUEST_KEYS[str(key)]
        raise _Misfit(f"sent to {other.http_path}, as it holds {other.name}")
    return is_set if shape.is_request else is_filled


def _find(scanner: Scanner, shape: _Shape, start: i64, end: i64) -> _Member | None:
    """The member whose key has this extent. Only a key that is unknown or has escapes is parsed."""
    if end - start < _MAX_KEY_SIZE:
        for member in shape.by_size[end - start]:
            if equal(member.quoted, scanner.data, start, end):
                return member
    return shape.members.get(str(scanner.parse(start, end)))


def _member(scanner: Scanner, writer: Writer, member: _Member, depth: i64) -> None:
    try:
        if scanner.peek() == NULL:
            scanner.scalar()
        elif member.field.repeated:
            _list(scanner, writer, member, depth)
        else:
            _field(scanner, writer, member, depth)
    except _Misfit as misfit:
        misfit.path = f".{member.field.json_name}{misfit.path}"
        raise


def _list(scanner: Scanner, writer: Writer, member: _Member, depth: i64) -> None:
    if scanner.peek() != OPEN_LIST:
        raise _Misfit("a list")
    more = scanner.enter()
    packed = writer.open(member.tag) if more and member.field.wire_type != LENGTH else -1
    position: i64 = 0
    try:
        while more:
            if packed >= 0:
                _number(scanner, writer.out, member)
            elif member.shape is not None and scanner.peek() == NULL:
                scanner.scalar()
                writer.close(writer.open(member.tag))
            else:
                _field(scanner, writer, member, depth)
            position += 1
            more = scanner.more(CLOSE_LIST)
    except _Misfit as misfit:
        misfit.path = f"[{position}]{misfit.path}"
        raise
    if packed >= 0:
        writer.close(packed)


def _field(scanner: Scanner, writer: Writer, member: _Member, depth: i64) -> None:
    field = member.field
    if field.wire_type != LENGTH:
        write_varint(writer.out, member.tag)
        _number(scanner, writer.out, member)
        return
    opened = writer.open(member.tag)
    if member.shape is not None:
        _message(scanner, writer, member.shape, depth)
    elif scanner.peek() != QUOTE:
        raise _Misfit("a string")
    elif field.type == schema.STRING:
        scanner.copy_text(writer.out)
    else:
        writer.out.write(_binary(field, str(scanner.scalar())))
    writer.close(opened)


def _binary(field: Field, text: str) -> bytes:
    try:
        # Protobuf's own JSON printers write ids in base64, which for 8 or 16 bytes ends in padding.
        if field.id_size and not text.endswith("="):
            return a2b_hex(text)
        digits = text.rstrip("=").translate(_URL_SAFE)
        return a2b_base64(digits + "=" * (-len(digits) % 4), strict_mode=True)
    except ValueError:
        raise _Misfit(f"{2 * field.id_size} hex digits" if field.id_size else "base64") from None


def _number(scanner: Scanner, out: BytesWriter, member: _Member) -> None:
    field = member.field
    if field.type == schema.DOUBLE:
        write_f64_le(out, _double(scanner.scalar()))
        return
    if field.type == schema.BOOL:
        out.append(_boolean(scanner.scalar()))
        return
    number = scanner.natural()
    if number < 0 or number > member.highest_word:
        value = scanner.scalar() if number < 0 else number
        if field.type == schema.INT64 and isinstance(value, float) and abs(value) >= _SIGN_BIT:
            # JavaScript calls every whole number an intValue, however large. The tag has been written.
            out[len(out) - 1] = values.DOUBLE
            write_f64_le(out, value)
            return
        number = _integer(member, value)
    if field.wire_type == FIXED64:
        write_i64_le(out, number)
    elif field.wire_type == FIXED32:
        write_u32_le(out, int(number))
    else:
        write_varint(out, number << 1 ^ number >> 63 if field.type == schema.SINT32 else number)


def _boolean(value: object) -> u8:
    if not isinstance(value, bool):
        raise _Misfit("true or false")
    return 1 if value else 0


def _double(value: object) -> float:
    if isinstance(value, float):
        return value
    try:
        if isinstance(value, (str, int)) and not isinstance(value, bool):
            return float(value)
    except (ValueError, OverflowError):
        pass
    raise _Misfit("a number")


def _integer(member: _Member, value: object) -> i64:
    """The value as a signed word."""
    if isinstance(value, str):
        value = _unquote(member.field, value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int) and not isinstance(value, bool) and member.lowest <= value <= member.highest:
        return value - _WORD if value >= _SIGN_BIT else value
    if member.field.enum:
        raise _Misfit(f"a number or one of {', '.join(member.field.enum)}")
    raise _Misfit(f"a whole number from {member.lowest} to {member.highest}")


def _unquote(field: Field, text: str) -> object:
    if field.type == schema.ENUM and text in field.enum:
        return field.enum[text]
    try:
        return int(text) if text.removeprefix("-").isdigit() else float(text)
    except ValueError:
        return None
