"""Repair and quarantine in a real server: kills, signals, and what senders and the upstream are told."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.audit.support import CALL_ID, CONVERSATION, agent, chat, tool
from tests.buffer.support import (
    NEVER,
    QUARANTINE,
    REPAIR,
    SECRET,
    fragmented,
    healthy,
    ids,
    listed,
    nameless,
    values,
)
from tests.support.builders import log, logs, traces
from tests.support.sink import UNAVAILABLE, Answer
from tests.support.tools import spanwarden, wait_for

EXITS = "spanwarden_hold_exits_total"


@pytest.fixture
def start(start_sidecar, sink):
    return lambda audit, **more: start_sidecar(upstream=sink.upstream("grpc"), audit=audit, **more)


def configured(sink, audit, **more):
    return {"upstream": sink.upstream("grpc"), "audit": audit, **more}


def restart(sidecar, sink, audit):
    sidecar.kill()
    sidecar.write_config(configured(sink, audit))
    sidecar.start()


def test_a_trace_in_several_requests_is_repaired_and_counted_as_it_came(start, sink):
    sidecar = start(REPAIR)
    root, model = fragmented()
    assert sidecar.send(traces(model)).ok
    assert sidecar.send(traces(root), "grpc").ok
    assert values(sink.received(at_least=2), CONVERSATION) == ["conv-1"] * 2
    assert sidecar.metric("spanwarden_violations_total", rule="FRAGMENTED_CONVERSATION") == 1
    assert sidecar.wait_for_metric(EXITS, 2, outcome="forwarded") == 2
    assert sidecar.metric("spanwarden_spans_repaired_total") == 1
    assert sidecar.metric("spanwarden_hold_bytes") == 0


def test_held_spans_survive_a_kill(start, sink):
    sidecar = start(REPAIR | QUARANTINE | {"settle": NEVER})
    root = agent()
    asks = [{"role": "assistant", "parts": [{"type": "tool_call", "id": "call_7", "name": "refund"}]}]
    early = [chat(root, {"gen_ai.output.messages": json.dumps(asks)}), tool(root, None)]
    assert sidecar.send(traces(*early, *fragmented(), *nameless())).ok
    assert SECRET.encode() not in sidecar.written()
    restart(sidecar, sink, REPAIR | QUARANTINE)
    sidecar.send(traces(root))
    sidecar.wait_for_metric(EXITS, 6)
    assert values(sink.received(), CONVERSATION) == ["conv-1"] * 5
    assert "call_7" in values(sink.received(), CALL_ID)
    assert [entry["verdict"] for entry in listed(sidecar)] == ["UNKNOWN_AGENT"]
    assert sidecar.metric("spanwarden_traces_total") == 3
    assert sidecar.metric("spanwarden_violations_total") == 3


def test_the_logs_that_a_verdict_rests_on_survive_a_kill(start, sink):
    audit = QUARANTINE | {"profile": "google"}
    sidecar = start(audit | {"settle": NEVER})
    root = agent(None, {"gen_ai.agent.description": "Routes"})
    model = chat(root)
    keys = ("input.messages", "output.messages", "system_instructions", "tool.definitions")
    references = {f"gen_ai.{key}_ref": "gs://bucket/1" for key in keys}
    sidecar.send(
        logs(log(None, references, span=model, event_name="gen_ai.client.inference.operation.details"))
    )
    sidecar.send(traces(root, model))
    restart(sidecar, sink, audit)
    assert ids(sink.received(at_least=2)) == ids([root, model])
    assert [call.signal.name for call in sink.calls] == ["logs", "traces"]


def test_a_shutdown_sends_on_what_is_held(start, sink):
    sidecar = start(REPAIR | {"settle": NEVER})
    sidecar.send(traces(*fragmented(), chat(7, trace=5)))
    assert sidecar.stop() == 0
    assert values(sink.received(), CONVERSATION) == ["conv-1"] * 3


def test_a_full_hold_tells_senders_to_retry(start, sink):
    sidecar = start(REPAIR | {"settle": NEVER}, hold={"max_size": 100})
    assert sidecar.send(traces(*healthy())).ok
    request = traces(*fragmented())
    reply = sidecar.send(request)
    assert reply.retryable
    assert "hold.max_size" in reply.message
    sidecar.reload(configured(sink, REPAIR, hold={"max_size": 100}))
    sidecar.wait_for_metric(EXITS, 3)
    assert sidecar.send(request).ok
    assert values(sink.received(at_least=5), CONVERSATION) == ["conv-1"] * 5


def test_a_full_quarantine_tells_senders_to_retry(start):
    sidecar = start(QUARANTINE, quarantine={"max_size": 10})
    sidecar.send(traces(*nameless()))
    sidecar.wait_for_metric(EXITS)
    reply = sidecar.send(traces(*healthy()))
    assert reply.retryable
    assert "quarantine.max_size" in reply.message


def test_spans_stay_held_while_neither_upstream_nor_spool_takes_them(start, sink):
    sink.answer = UNAVAILABLE
    sidecar = start(REPAIR, spool={"enabled": False})
    assert sidecar.send(traces(*healthy())).ok
    wait_for(lambda: sink.calls, "an attempt")
    sink.answer = Answer()
    assert len(sink.received(at_least=3)) == 3


def test_spans_that_the_upstream_refuses_for_good_block_nothing(start, sink):
    sink.answer = Answer(400, "INVALID_ARGUMENT")
    sidecar = start(REPAIR)
    sidecar.send(traces(*healthy()))
    sidecar.wait_for_metric(EXITS, 3)
    assert sidecar.metric("spanwarden_records_total", outcome="rejected") == 3


def test_a_reload_switches_the_hold_on_and_off(start, sink):
    sidecar = start({})
    assert not (sidecar.data_dir / "hold.db").exists()
    sidecar.reload(configured(sink, QUARANTINE | {"settle": NEVER}))
    sidecar.send(traces(*fragmented()))
    assert not sink.calls
    sidecar.reload(configured(sink, {}))
    assert len(sink.received(at_least=2)) == 2


def test_a_restart_without_the_hold_sends_on_what_was_held(start, sink):
    sidecar = start(QUARANTINE | {"settle": NEVER})
    sidecar.send(traces(*fragmented()))
    restart(sidecar, sink, {})
    assert values(sink.received(at_least=2), CONVERSATION) == ["conv-1", "conv-2"]
    sidecar.stop()
    assert not (sidecar.data_dir / "hold.db").exists()


def test_a_damaged_row_is_counted_and_blocks_nothing(start, sink):
    sidecar = start(REPAIR | {"settle": NEVER})
    sidecar.send(traces(*healthy(), *fragmented()))
    sidecar.kill()
    with closing(sqlite3.connect(sidecar.data_dir / "hold.db")) as db, db:
        db.execute("UPDATE held SET data = x'00ff' WHERE id = 1")
    restart(sidecar, sink, REPAIR)
    assert len(sink.received(at_least=2)) == 2
    assert sidecar.metric(EXITS, outcome="lost") == 3


def test_an_unknown_format_is_refused(start):
    sidecar = start(REPAIR)
    sidecar.stop()
    with closing(sqlite3.connect(sidecar.data_dir / "hold.db")) as db:
        db.execute("PRAGMA user_version = 99")
    for command in ["serve"], ["quarantine", "list"]:
        result = spanwarden(*command, "--config", sidecar.config_file)
        assert result.returncode == 2
        assert "format version 99" in result.stderr
