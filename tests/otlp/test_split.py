import pytest

from spanwarden.otlp.messages import REQUESTS
from spanwarden.otlp.signals import LOGS, METRICS, TRACES
from spanwarden.otlp.split import pieces, split
from tests.support.builders import counter, log, logs, merged, metrics, plain, point, records, span, traces


def parsed(signal, result):
    return [REQUESTS[signal].FromString(part.data) for part in result.parts]


def with_envelopes(request):
    return [
        (plain(resource.resource.attributes), scope.scope.name, record)
        for resource in request.resource_spans
        for scope in resource.scope_spans
        for record in scope.spans
    ]


def test_a_request_that_fits_is_passed_on_as_it_is():
    data = traces(span(), span()).SerializeToString()
    [part] = split(TRACES, data, len(data)).parts
    assert part.data is data
    assert part.count == 2


@pytest.mark.parametrize("limit", range(400, 3000, 97))
def test_every_span_keeps_its_order_resource_and_scope(limit):
    spans = [span("s", {"text": "x" * (7 * n)}) for n in range(30)]
    request = merged(traces(*spans[:20], service="a", scope="one"), traces(*spans[20:], service="b"))
    result = split(TRACES, request.SerializeToString(), limit)
    assert max(len(part.data) for part in result.parts) <= limit
    assert [row for part in parsed(TRACES, result) for row in with_envelopes(part)] == with_envelopes(request)
    assert (sum(part.count for part in result.parts), result.oversized) == (30, 0)


def test_only_the_record_that_fits_nowhere_is_left_out():
    data = logs(log("first"), log("x" * 2000), log("last")).SerializeToString()
    result = split(LOGS, data, 1000)
    assert [plain(record.body) for part in parsed(LOGS, result) for record in records(part)] == [
        "first",
        "last",
    ]
    assert result.oversized == 1


def test_a_metric_is_cut_between_its_points():
    data = metrics(counter("calls", *(point(n, {"n": n}) for n in range(100)))).SerializeToString()
    result = split(METRICS, data, 500)
    found = [metric for part in parsed(METRICS, result) for metric in records(part)]
    assert {(metric.name, metric.sum.is_monotonic) for metric in found} == {("calls", True)}
    assert [point.as_int for metric in found for point in metric.sum.data_points] == list(range(100))
    assert sum(part.count for part in result.parts) == 100


def test_a_resource_that_fills_the_limit_is_not_copied_for_each_span():
    data = traces(*(span() for _ in range(100)), resource={"text": "x" * 9800}).SerializeToString()
    result = split(TRACES, data, 10_000)
    assert (result.parts, result.oversized) == ([], 100)


def test_pieces_lose_nothing():
    spans = [span("a"), span("large", {"text": "x" * 2000}), span("b")]
    found = pieces(TRACES, traces(*spans).SerializeToString(), 500)
    assert [records(REQUESTS[TRACES].FromString(piece)) for piece in found] == [[each] for each in spans]
