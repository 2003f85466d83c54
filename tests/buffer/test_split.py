import pytest

from spanwarden.buffer.split import by_trace
from spanwarden.conventions.catalogue import key_table
from spanwarden.otlp.errors import LimitError
from spanwarden.otlp.messages import REQUESTS
from spanwarden.otlp.signals import TRACES
from tests.support.builders import merged, span, traces


def pieces(request):
    return by_trace(TRACES, request.SerializeToString(), key_table())


def test_each_trace_keeps_its_resources_scopes_and_schemas():
    def request(*spans, **envelope):
        built = traces(*spans, **envelope)
        built.resource_spans[0].schema_url = "https://example.com/1"
        built.resource_spans[0].scope_spans[0].schema_url = "https://example.com/2"
        return built

    one, two, three = span(trace=1), span(trace=2), span(trace=1)
    found = pieces(merged(request(one, two), request(three, service="other")))
    assert [(piece.spans, REQUESTS[TRACES].FromString(piece.data)) for piece in found] == [
        (2, merged(request(one), request(three, service="other"))),
        (1, request(two)),
    ]


def test_a_huge_resource_with_many_traces_is_refused():
    with pytest.raises(LimitError, match="smaller batches"):
        pieces(traces(*(span(trace=n + 1) for n in range(200)), resource={"padding": "x" * (1 << 20)}))
