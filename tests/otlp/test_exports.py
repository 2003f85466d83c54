"""Long exports, which are parsed a part at a time."""

import json
import math

import pytest

from spanwarden.otlp.files import exports
from spanwarden.otlp.json.parser import CutError
from tests.otlp.test_files import read
from tests.otlp.test_formats import FOLDER, IDS, dump, values

JAEGER = json.loads((FOLDER / "jaeger.json").read_bytes())["data"] * 3
ZIPKIN = [IDS | {"id": f"b{number}", "name": "],{"} for number in range(5)]


@pytest.mark.parametrize(
    ("data", "parts"),
    [
        (dump({"data": JAEGER, "total": 0, "errors": None}, indent=2), 3),
        (b"\xef\xbb\xbf" + dump(ZIPKIN) + b"\r\n", 5),
        (dump([each | {"shared": False} for each in ZIPKIN]), 5),
        (dump([*ZIPKIN, ZIPKIN[0] | {"shared": True}]), 1),
        (dump({"data": JAEGER, "result": ZIPKIN}), 1),
        (dump(ZIPKIN) + dump(ZIPKIN), 2),
    ],
    ids=["Jaeger", "Zipkin", "no shared id", "a shared id", "more in the wrapper", "two lists"],
)
def test_parts_give_the_same_spans_as_the_whole(monkeypatch, data, parts):
    spans, faults = read(data)
    assert spans
    assert not faults
    monkeypatch.setattr(exports, "PART", 1)
    assert len(list(exports.values(data))) == parts
    assert read(data) == (spans, [])


@pytest.mark.parametrize("missing", [1, 2, 30])
def test_a_cut_export_is_reported_as_cut(monkeypatch, missing):
    monkeypatch.setattr(exports, "PART", 1)
    with pytest.raises(CutError):
        list(exports.values(dump({"data": JAEGER, "total": 0})[:-missing]))


@pytest.mark.parametrize("value", ["NaN", math.nan])
def test_a_tag_that_is_not_a_number_stays_so(value):
    [trace] = json.loads(dump(JAEGER[:1]))
    trace["spans"][0]["tags"] = [{"key": "score", "type": "float64", "value": value}]
    spans, _ = read(dump(trace))
    assert math.isnan(values(spans[0])["score"])
