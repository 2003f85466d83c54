"""The scanner must read JSON as the parser does, in a body of any size."""

import json
import math

import pytest

from spanwarden.otlp.errors import LimitError, MalformedError
from spanwarden.otlp.json import parser
from spanwarden.otlp.json.decoder import from_json
from spanwarden.otlp.json.encoder import to_json
from spanwarden.otlp.json.parser import CutError, document, dumps
from spanwarden.otlp.json.scanner import MAX_MENDED
from spanwarden.otlp.messages import REQUESTS
from spanwarden.otlp.signals import TRACES
from tests.fuzz.targets import mutations
from tests.otlp.test_json import body_of, each_signal, read_span, read_value
from tests.support.builders import plain, records, span, traces
from tests.support.generated import generated_request

# After this much, a body is too large to be parsed for an explanation.
PADDING = b" " * (4 << 20)


@each_signal
@pytest.mark.parametrize("style", [{"indent": "\t"}, {"sort_keys": True}, {"separators": (" ,\r\n", " : ")}])
def test_the_layout_of_the_text_changes_nothing(signal, style):
    compact = to_json(signal, generated_request(signal, 1).SerializeToString())
    data = from_json(signal, json.dumps(json.loads(compact), **style).encode())
    assert json.loads(to_json(signal, data)) == json.loads(compact)


@pytest.mark.parametrize(
    "odd",
    [
        rb"\"",
        rb"\\",
        rb"\\\"",
        rb"\/\b\f\n\r\t",
        rb"\u00e9",
        rb"\ud83d\ude00",
        "é😀".encode(),
        b"\xe2\x82",
        b"],{",
    ],
)
def test_text_is_the_same_wherever_an_odd_character_stands(odd):
    for before in range(17):
        for after in (0, 1, 7, 8, 70):
            quoted = b'"%s%s%s"' % (b"a" * before, odd, b"z" * after)
            assert read_span(b'{"unknown":%s,"name":%s}' % (quoted, quoted)).name == document(quoted)


@pytest.mark.parametrize("size", [0, 122, 123, 125, 126, 127, 128, 16_375, 16_380, 16_383, 16_384, 2**21])
def test_each_length_takes_as_few_bytes_as_it_can(size):
    data = traces(span("a", {"k": "x" * size, "l": ["y" * size, 1]})).SerializeToString()
    assert len(from_json(TRACES, to_json(TRACES, data))) == len(data)
    assert plain(read_span(b'{"attributes":[{"key":"%s"}]}' % (b"k" * size)).attributes) == {"k" * size: None}


@pytest.mark.parametrize("number", [0, 9, 10, 2**63 - 9, 2**63 - 8, 2**63 - 1, -1, -(2**63)])
@pytest.mark.parametrize("form", [b"%d", b'"%d"', b" %d "])
def test_whole_numbers(number, form):
    assert read_value(b'{"intValue":%s}' % (form % number)) == number


@pytest.mark.parametrize(
    "number", [b"4294967296", b'"4294967296"', b'"18446744073709551617"', b'""', b'"1x"']
)
def test_a_number_that_does_not_fit_is_refused(number):
    with pytest.raises(MalformedError, match="flags must be a whole number"):
        read_span(b'{"flags":%s}' % number)


def test_a_key_may_have_escapes():
    assert read_span(rb'{"n\u0061me":"a"}').name == "a"


def test_a_repeated_key_loses_no_record():
    data = from_json(TRACES, b'{"resourceSpans":[{"scopeSpans":[{"spans":[{}],"spans":[{},{}]}]}]}')
    assert len(records(REQUESTS[TRACES].FromString(data))) == 3


def test_records_under_both_names_count_once_in_a_large_body():
    scopes = b'[{"spans":[{}]}]'
    body = b'{"resourceSpans":[{"instrumentationLibrarySpans":%s,"scopeSpans":%s}]}' % (scopes, scopes)
    assert len(records(REQUESTS[TRACES].FromString(from_json(TRACES, PADDING + body)))) == 1


def is_accepted(read, text):
    try:
        read(text)
    except MalformedError:
        return False
    return True


def test_an_unknown_value_is_accepted_only_if_it_is_json():
    seed = rb'{"a":[1,-2.5e3,true,null,NaN,{},[],"x\n\u00e9 and some more"],"b\t":{"c":"01"} }'
    texts = [b'{"x":%s}' % text for text in mutations(seed, 1000)]
    accepted = [is_accepted(lambda text: from_json(TRACES, body_of(text)), text) for text in texts]
    assert accepted == [is_accepted(document, body_of(text)) for text in texts]
    assert 0 < sum(accepted) < len(texts)


@pytest.mark.parametrize(
    "spans",
    [
        *[b"{},", b",{}", b"{},,{}", b"{}{}", b"{} 1", b"{}}", b'{"name"}', b'{"name":"a",}', b"nul"],
        *[b'{"flags":01}', b'{"flags":1 2}', b'{"name":"a\nsecret"}', rb'{"name":"\secret"}', b"1,{]"],
    ],
)
@pytest.mark.parametrize("padding", [b"", PADDING], ids=["small", "large"])
def test_bad_syntax_is_refused(spans, padding):
    with pytest.raises(MalformedError, match="not valid JSON") as caught:
        from_json(TRACES, padding + body_of(spans))
    assert "secret" not in str(caught.value)


def test_a_large_body_must_be_one_whole_document():
    with pytest.raises(MalformedError, match="goes on after"):
        from_json(TRACES, PADDING + body_of(b"{}") + b"{}")
    with pytest.raises(CutError):
        from_json(TRACES, PADDING + body_of(b"{}")[:-1])


def test_a_misfit_in_a_large_body_is_named_by_its_place():
    with pytest.raises(MalformedError, match=r"spans\[2\].name must be a string"):
        from_json(TRACES, PADDING + body_of(b'{},null,{"name":1}'))


def test_endless_nesting_is_refused():
    with pytest.raises(LimitError) as caught:
        from_json(TRACES, body_of(b"[" * len(PADDING)))
    assert caught.value.limit == "nesting"


def test_the_number_of_values_is_limited_for_a_sender_but_not_for_a_file(monkeypatch):
    monkeypatch.setattr(parser, "MAX_VALUES", 1000)
    body = body_of(b",".join([b"{}"] * 5000))
    with pytest.raises(LimitError) as caught:
        from_json(TRACES, body)
    assert caught.value.limit == "values"
    assert len(records(REQUESTS[TRACES].FromString(from_json(TRACES, body, limited=False)))) == 5000


def test_a_sender_may_not_send_only_values_that_need_mending():
    body = b'{"unknown": [%b], "resourceSpans": [{}]}' % b",".join([b"NaN"] * (MAX_MENDED + 1))

    with pytest.raises(LimitError, match="values that are not valid JSON"):
        from_json(TRACES, body)


def test_what_only_the_lenient_parser_reads_is_written_back_whole():
    values = document(dumps(document(rb'[NaN, -Infinity, 1e999, "\ud83d", 18446744073709551616]')))
    assert math.isnan(values[0])
    assert values[1:] == [-math.inf, math.inf, "\ud83d", 2**64]
    assert math.isnan(document(dumps(document(b"[NaN]")))[0])
