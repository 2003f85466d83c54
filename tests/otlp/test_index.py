import pytest

from spanwarden.otlp.errors import LimitError, MalformedError
from spanwarden.otlp.signals import LOGS, METRICS, TRACES
from spanwarden.otlp.wire.index import MAX_MESSAGES, MAX_NEW_KEYS, index
from spanwarden.otlp.wire.keys import Key, KeyTable
from spanwarden.otlp.wire.values import MAX_NESTING, encode_value, read_value
from tests.support.builders import any_value, counter, log, logs, metrics, nanos, point, span, traces
from tests.support.encodings import attribute, field, request_with, rewritten, varint

VALUES = [None, "é", True, -1, 2**63 - 1, 0.5, b"\xff", [1, ["a"]], {"a": {"b": None}}]


def indexed(data, signal=TRACES):
    return index(signal, data, KeyTable(Key))


def attributes_of(batch):
    (record,) = batch.sections[0].records
    return [(batch.key(row).name, batch.value(row)) for row in range(record.first, record.last)]


def nested(levels):
    value = b""
    for _ in range(levels):
        value = field(6, field(1, field(1, "k"), field(2, value)))
    return request_with(field(9, field(1, "k"), field(2, value)))


@pytest.mark.parametrize(("order", "width"), [(list, 1), (reversed, 1), (list, 4)])
def test_every_exporters_form_is_read_in_place(order, width):
    pairs = [(f"key.{n}", value) for n, value in enumerate(VALUES)]
    request = traces(
        span("s", pairs, id=2, parent=1, trace=3, start=1, end=2, error="e", kind=3, flags=0x300)
    )
    data = rewritten(request, order, width)
    batch = indexed(data)
    (node,) = batch.sections[0].records
    assert batch.data is data
    assert attributes_of(batch) == pairs
    assert (node.name, node.span_id, node.parent_id, batch.trace_id(node)) == ("s", 2, 1, (3).to_bytes(16))
    assert (node.start_time, node.end_time, node.kind, node.flags) == (nanos(1), nanos(2), 3, 0x300)
    assert (node.status_code, node.status_message) == (2, "e")


@pytest.mark.parametrize("value", VALUES)
def test_values_are_written_as_the_official_classes_write_them(value):
    encoded = encode_value(value)
    assert encoded == any_value(value).SerializeToString()
    assert read_value(encoded, 0, len(encoded)) == value


def test_metrics_are_counted_by_point():
    request = metrics(counter("a", point(), point()), counter("b", point()))
    assert indexed(request.SerializeToString(), METRICS).count == 3


def test_a_logs_body_has_a_row():
    batch = indexed(logs(log({"a": 1}, {"k": 2})).SerializeToString(), LOGS)
    assert batch.value(batch.sections[0].records[0].body) == {"a": 1}


def test_unknown_fields_are_dropped_with_the_spans_they_hide():
    hidden = field(1000, field(2, attribute("gen_ai.prompt", "secret")))
    batch = indexed(field(1, field(2, field(2, field(5, "s"), field(99, "secret"))), hidden))
    assert (batch.count, b"secret" in batch.data) == (1, False)


def test_an_attribute_with_two_keys_is_dropped():
    ambiguous = field(9, field(1, "gen_ai.prompt"), field(2, field(1, "secret")), field(1, "user.id"))
    assert attributes_of(indexed(request_with(ambiguous, attribute("a", "b")))) == [("a", "b")]


def test_only_the_last_of_a_repeated_singular_field_is_left():
    twice = field(9, field(1, "a"), field(2, field(1, "secret")), field(2, field(1, "b")))
    batch = indexed(request_with(field(5, "secret"), twice, field(5, "s")))
    assert (attributes_of(batch), b"secret" in batch.data) == ([("a", "b")], False)


def test_scattered_attributes_are_gathered():
    batch = indexed(request_with(attribute("a", "1"), field(5, "s"), attribute("b", "2")))
    assert attributes_of(batch) == [("a", "1"), ("b", "2")]


@pytest.mark.parametrize("padding", ["", "long " * 50])
def test_invalid_text_is_replaced(padding):
    batch = indexed(request_with(field(5, b"s\xff"), attribute(b"k\xff", padding.encode() + b"a\xf0\x9f")))
    assert batch.sections[0].records[0].name == "s\ufffd"
    assert attributes_of(batch) == [("k\ufffd", padding + "a\ufffd")]


def test_an_id_of_the_wrong_length_is_dropped_and_the_span_stays():
    batch = indexed(request_with(field(1, "no sixteen bytes of id"), field(5, "s")))
    (node,) = batch.sections[0].records
    assert (node.name, batch.trace_id(node)) == ("s", b"")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (traces(span()).SerializeToString()[:-3], "longer than the"),
        (b"\x0a" + varint(2**64 - 11), "longer than the"),
        (b"\x0a" + varint(2**63 - 1), "longer than the"),
        (b"\x0a" + b"\xff" * 11, "longer than 10 bytes"),
        (b"\x00", "does not start a protobuf field"),
        (b'{"resourceSpans": []}', "wire type 3"),
        (logs(log("body")).SerializeToString(), "Span.trace_id"),
    ],
)
def test_malformed_bytes_are_refused_with_the_cause(data, cause):
    with pytest.raises(MalformedError, match=cause):
        indexed(data)


def test_the_deepest_value_allowed_still_parses():
    assert type(traces()).FromString(indexed(nested(MAX_NESTING)).data).resource_spans


@pytest.mark.parametrize("junk", [b"", field(99, "x")])
@pytest.mark.parametrize("levels", [MAX_NESTING + 1, 5000])
def test_deeper_values_are_refused(levels, junk):
    with pytest.raises(LimitError, match="nests more than"):
        indexed(junk + nested(levels))


def test_a_request_of_countless_empty_records_is_refused():
    with pytest.raises(LimitError, match="records"):
        indexed(field(1, field(2, field(2) * MAX_MESSAGES)))


def test_a_request_of_countless_different_keys_is_refused():
    pairs = b"".join(field(9, field(1, b"%x" % number)) for number in range(MAX_NEW_KEYS + 2))
    with pytest.raises(LimitError, match="different attribute keys"):
        indexed(field(1, field(2, field(2, pairs))))


def test_an_irregular_request_of_countless_messages_is_refused_before_it_is_parsed():
    unknown_field = field(15)
    with pytest.raises(LimitError, match="unknown or repeated fields"):
        indexed(unknown_field + field(1) * (3 * MAX_MESSAGES + 1))
