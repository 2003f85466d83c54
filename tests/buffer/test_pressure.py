"""The hold under pressure: large traces, restarts with too many spans, and services that fill it."""

import pytest

from spanwarden.audit.assemble import assembler
from spanwarden.buffer import queue, service
from spanwarden.buffer.shares import Shares
from spanwarden.exporter.outcomes import STORAGE_FULL, Refusal
from tests.audit.support import AGENT, CONVERSATION, agent, chat
from tests.buffer.support import QUARANTINE, REPAIR, SECRET, fragmented, healthy, ids, nameless, values
from tests.pipeline.support import serving
from tests.pipeline.test_parked_traces import pause
from tests.support.builders import log, logs, merged, span, traces
from tests.support.clock import in_event_loop


async def refuse():
    raise Refusal(STORAGE_FULL, "the spool is full")


@pytest.mark.parametrize("violating", [False, True])
@in_event_loop
async def test_a_large_trace_is_repaired_and_judged_whole_in_slices(tmp_path, monkeypatch, violating):
    monkeypatch.setattr(service, "_SLICE_SIZE", 500)
    root = agent(None, {AGENT: None} if violating else {})
    async with serving(tmp_path, audit=REPAIR | QUARANTINE) as server:
        for each in [*[chat(root, {CONVERSATION: None}, start=2 * n) for n in range(20)], root]:
            await server.send(traces(each))
        forwarded = await server.finish()
        assert values(forwarded, CONVERSATION) == ([] if violating else ["conv-1"] * 21)
        assert (server.total("quarantine_spans"), server.total("traces_quarantined")) == (
            21 * violating,
            violating,
        )
        assert all(len(data) < 1500 for _, data in server.exporter.delivered)
        assert server.total("hold_bytes") == 0


@in_event_loop
async def test_rows_beyond_the_memory_are_read_back_and_repaired_alike(tmp_path):
    padding = {"gen_ai.input.messages": "x" * 400_000}
    allow = {"allow": [{"content": ["input_messages"]}]}
    roots = [agent(None, padding, trace=n) for n in range(1, 101)]
    models = [chat(root, {CONVERSATION: None}) for root in roots]
    async with serving(tmp_path, audit=REPAIR, redaction=allow) as server:
        for at in range(0, 100, 10):
            await server.send(traces(*roots[at : at + 10]))
        await server.send(traces(*models))
        assert server.total("hold_bytes") > queue.MAX_IN_MEMORY
        forwarded = await server.finish()
        assert ids(forwarded) == ids(roots + models)
        assert values(forwarded, CONVERSATION) == ["conv-1"] * 200
        assert server.total("hold_bytes") == 0


@in_event_loop
async def test_every_row_of_a_request_with_many_traces_is_on_disk(tmp_path):
    spans = [chat(7, trace=n) for n in range(1, 384)]
    async with serving(tmp_path, audit=QUARANTINE) as server:
        await server.send(traces(*spans))
    async with serving(tmp_path) as server:
        assert ids(await server.finish()) == ids(spans)


@in_event_loop
async def test_a_refusal_amid_a_large_trace_repeats_no_span(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "_SLICE_SIZE", 1)
    spans = healthy()
    async with serving(tmp_path, audit=REPAIR) as server:

        async def refuse_the_second():
            if server.exporter.delivered:
                await refuse()

        server.exporter.before = refuse_the_second
        for each in spans:
            await server.send(traces(each))
        await pause(server)
        server.exporter.before = None
        assert ids(await server.finish()) == ids(spans)


@in_event_loop
async def test_more_held_spans_than_the_audit_takes_are_replayed_in_turn(tmp_path, monkeypatch):
    monkeypatch.setattr(assembler, "_HEADROOM", 20)
    monkeypatch.setattr(service, "_REPLAY_SPANS", 5)
    pairs = [fragmented(n) for n in range(1, 51)]
    async with serving(tmp_path, audit=REPAIR) as server:
        server.exporter.before = refuse
        for half in zip(*pairs, strict=True):
            await server.send(traces(*half))
    async with serving(tmp_path, audit=REPAIR | {"max_spans": 4}) as server:
        assert values(await server.finish(), CONVERSATION) == ["conv-1"] * 100
        assert server.metrics.spans_skipped.snapshot()["overflow",] == 0


@pytest.mark.parametrize("carrier", ["span", "log"])
@pytest.mark.parametrize("repair", [False, True])
def test_content_is_remembered_across_a_kill(start_sidecar, sink, carrier, repair):
    audit = QUARANTINE | {"repair": repair, "capture_off": True}
    sidecar = start_sidecar(upstream=sink.upstream("grpc"), audit=audit)
    root, content = agent(), {"gen_ai.input.messages": SECRET}
    model = chat(root, content if carrier == "span" else {})
    sidecar.send(traces(model))
    if carrier == "log":
        sidecar.send(logs(log(None, content, span=model)))
    sidecar.kill()
    assert SECRET.encode() not in sidecar.written()
    sidecar.start().send(traces(root))
    sidecar.wait_for_metric("spanwarden_hold_exits_total", 2)
    assert sidecar.metric("spanwarden_traces_quarantined_total", verdict="CAPTURE_NOT_OFF") == 1


@in_event_loop
async def test_a_session_that_never_goes_quiet_leaves_the_hold_in_parts(tmp_path):
    root = agent()
    async with serving(tmp_path, audit=REPAIR, hold={"max_size": 10_000}) as server:
        await server.send(traces(chat(99, trace=7), service="support"))
        for n in range(100):
            await server.send(traces(chat(root, start=2 * n), service="session"))
            await pause(server, 1)
        await server.send(traces(root, service="session"))
        await pause(server, 20)
        assert (server.total("hold_spans"), server.total("agent_runs"), server.total("traces")) == (1, 1, 1)


@pytest.mark.parametrize("store", ["hold", "quarantine"])
@in_event_loop
async def test_a_full_store_refuses_only_the_service_that_filled_it(tmp_path, store):
    async with serving(tmp_path, audit=QUARANTINE, **{store: {"max_size": 5000}}) as server:
        await server.send(traces(*[nameless(n)[0] for n in range(10, 60)], service="noisy"))
        if store == "quarantine":
            await pause(server)
        with pytest.raises(Refusal, match=f"{store}.max_size"):
            await server.send(traces(*healthy(2), service="noisy"))
        passing = healthy(3)
        await server.send(merged(traces(*passing, service="support"), traces(*nameless(4), service="noisy")))
        assert ids(await server.finish()) == ids(passing)


def test_invented_service_names_cannot_grow_a_store_without_end():
    shares = Shares()
    for n in range(1000):
        if not shares.refuses({str(n)}, 1000):
            shares.add(str(n), 10)
    assert shares.total == 1010


@in_event_loop
async def test_a_flood_of_orphans_closes_only_its_own_traces_early(tmp_path):
    root = agent()
    async with serving(tmp_path, audit={"max_spans": 50}) as server:
        await server.send(traces(chat(root), service="support"))
        for first in range(100, 600, 100):
            await server.send(traces(*[span(parent=9, trace=first + n) for n in range(100)], service="flood"))
            await pause(server, 1)
        await server.send(traces(root, service="support"))
        await pause(server)
        assert server.verdicts() == {"CONFORMANT": 1}
