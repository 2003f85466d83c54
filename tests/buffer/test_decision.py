"""What becomes of held spans, through a server's parts with a real disk."""

import pytest

from spanwarden.buffer.quarantine import opened
from tests.audit.support import AGENT, CONVERSATION, MODEL, PROVIDER, TOKENS, TOOL, agent, chat, step, tool
from tests.audit.test_repair import BARE, WORKER, asking, repair, spans_of
from tests.buffer.support import QUARANTINE, REPAIR, SECRET, fragmented, healthy, ids, nameless, values
from tests.pipeline.support import serving
from tests.pipeline.test_parked_traces import pause
from tests.support.builders import counter, log, logs, metrics, point, span, traces
from tests.support.clock import in_event_loop


def quarantined(folder):
    """The verdict and the number of spans of each trace in the quarantine."""
    with opened(folder / "hold.db") as quarantine:
        return [(entry.rules[0], entry.spans) for entry in quarantine.entries()]


def by_first_label(family):
    return [(labels[0], count) for labels, count in sorted(family.snapshot().items()) if count]


@in_event_loop
async def test_only_violating_traces_stay(tmp_path):
    incomplete = chat(7, trace=5)
    passing = [*healthy(), span("GET /", trace=4), incomplete, span("no ids", trace=b"", id=b"")]
    async with serving(tmp_path, audit=QUARANTINE) as server:
        await server.send(traces(*passing, *fragmented()))
        await pause(server)
        assert (server.total("hold_exits"), server.total("quarantine_spans")) == (8, 2)
        assert ids(await server.finish()) == ids(passing)
        assert by_first_label(server.metrics.traces_quarantined) == [("FRAGMENTED_CONVERSATION", 1)]
        assert not any(SECRET.encode() in path.read_bytes() for path in tmp_path.iterdir())


@in_event_loop
async def test_with_repair_only_what_stays_broken_is_quarantined(tmp_path):
    mended = fragmented()
    async with serving(tmp_path, audit=REPAIR | QUARANTINE | {"capture_off": ["quiet"]}) as server:
        await server.send(traces(*mended, *nameless()))
        await server.send(traces(*healthy(), service="quiet"))
        assert ids(await server.finish()) == ids(mended)
        assert sorted(quarantined(tmp_path)) == [("CAPTURE_NOT_OFF", 3), ("UNKNOWN_AGENT", 1)]
        rules = "AGENT_NAME_COLLISION", "CAPTURE_NOT_OFF", "FRAGMENTED_CONVERSATION", "UNKNOWN_AGENT"
        assert by_first_label(server.metrics.violations) == [(rule, 1) for rule in rules]


@in_event_loop
async def test_logs_and_metrics_are_not_held(tmp_path):
    spans = healthy()
    async with serving(tmp_path, audit=REPAIR | QUARANTINE) as server:
        for request in traces(*spans), logs(log("hello", span=spans[0])), metrics(counter("calls", point())):
            await server.send(request)
        assert [signal.name for signal, _ in server.exporter.delivered] == ["logs", "metrics"]


@in_event_loop
async def test_memory_pressure_sends_traces_on_early(tmp_path):
    first = fragmented(1)
    async with serving(tmp_path, audit=REPAIR | {"max_spans": 2}) as server:
        await server.send(traces(*first))
        await server.send(traces(*fragmented(2)))
        await pause(server, 0)
        assert ids(spans_of(server.exporter.delivered)) == ids(first)


@in_event_loop
async def test_a_resent_trace_meets_the_same_fate(tmp_path):
    request = traces(*fragmented(), *nameless())
    async with serving(tmp_path, audit=REPAIR | QUARANTINE) as server:
        for _ in range(2):
            await server.send(request)
            await pause(server)
        assert values(await server.finish(), CONVERSATION) == ["conv-1"] * 4
        assert quarantined(tmp_path) == [("UNKNOWN_AGENT", 2)]


@in_event_loop
async def test_late_spans_inherit_from_their_trace_or_join_it_in_quarantine(tmp_path):
    passed, kept = healthy(), nameless()
    async with serving(tmp_path, audit=REPAIR | QUARANTINE) as server:
        await server.send(traces(*passed, *kept))
        await pause(server)
        await server.send(traces(chat(passed[0], BARE), span("SELECT", parent=kept[0])))
        forwarded = await server.finish()
        assert (values(forwarded, AGENT), values(forwarded, CONVERSATION)) == (["router"] * 4, ["conv-1"] * 4)
        assert quarantined(tmp_path) == [("UNKNOWN_AGENT", 2)]


@in_event_loop
async def test_the_quarantine_ends_after_its_retention(tmp_path):
    async with serving(tmp_path, audit=QUARANTINE, quarantine={"retention": "1s"}) as server:
        await server.send(traces(*fragmented()))
        await pause(server)
        await pause(server, 2)
        assert by_first_label(server.metrics.quarantine_exits) == [("expired", 2)]
        assert (server.total("quarantine_bytes"), server.exporter.delivered) == (0, [])


# The first few leave a span plain. With each of the others, a repair must read the redacted span.
ODDITIES = [
    {},
    BARE,
    WORKER | {CONVERSATION: "other", "gen_ai.agent.id": "7"},
    {"gen_ai.tool.call.id": None},
    {CONVERSATION: "c" * 300},
    {CONVERSATION: "https://user:password@example.com/1"},
    {CONVERSATION: None, "session.id": "browser"},
    {CONVERSATION: None, "acme.thread_id": "t-1"},
    {AGENT: "a" * 300},
    {AGENT: None, "gen_ai.workflow.name": "checkout"},
    {PROVIDER: None, "gen_ai.system": "openai"},
    {MODEL: None, "llm.model_name": "gpt-4o", TOOL: None, "tool.name": "refund"},
    {TOKENS: "12"},
    {"gen_ai.operation.name": None},
    {"error.type": "TimeoutError"},
]


@pytest.mark.parametrize("profile", ["otel", "honeycomb"])
@pytest.mark.parametrize("requests", [1, 7])
@in_event_loop
async def test_the_hold_repairs_as_a_survey_of_the_redacted_spans_does(tmp_path, profile, requests):
    spans = []
    for odd in ODDITIES:
        for odd_one in range(5):
            own = [odd if at == odd_one else {} for at in range(5)]
            flow = step("invoke_workflow", None, own[0], trace=len(spans) + 1, end=200)
            root = agent(flow, own[1])
            spans += [flow, root, asking(root, ("call-1", "refund")), tool(root, attributes=own[2])]
            spans += [chat(agent_below := agent(root, own[3], start=5), own[4], start=6), agent_below]
            spans.append(chat(root, BARE, start=8))
    async with serving(tmp_path, audit=REPAIR | {"profile": profile}) as server:
        for first in range(requests):
            await server.send(traces(*spans[first::requests]))
        forwarded = {each.span_id: each for each in await server.finish()}
    assert forwarded == {each.span_id: each for each in spans_of(repair(*spans, profile=profile))}
