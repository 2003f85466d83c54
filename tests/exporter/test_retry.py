"""Outages, through a running server."""

import resource
import stat

import pytest

from spanwarden.otlp.signals import LOGS, TRACES
from tests.support.builders import log, logs, merged, traces
from tests.support.disk import telemetry_on_disk
from tests.support.sink import UNAVAILABLE, Answer
from tests.support.tools import wait_for
from tests.support.traffic import ALLOW_ALL, chat, chats, ids

both = pytest.mark.parametrize("onward", ["grpc", "http"])


def fill(sidecar, size):
    """Sends until one request is refused. Returns how many were acknowledged, and the refusal."""
    for sent in range(1000):
        if not (reply := sidecar.send(chats(1, size, first=sent + 1))).ok:
            return sent, reply
    pytest.fail("nothing was refused")


@both
def test_outage_and_kill_lose_nothing_and_leave_no_content(start_sidecar, start_collector, onward):
    collector = start_collector()
    collector.stop()
    sidecar = start_sidecar(upstream={"endpoint": getattr(collector, onward), "protocol": onward})
    assert sidecar.send(chats(3), "grpc").ok
    assert sidecar.send(chats(2, first=4)).ok
    assert sidecar.get("/readyz").ok
    sidecar.kill()
    assert b"chat small" in telemetry_on_disk(sidecar)
    assert b"zq7" not in sidecar.written()
    assert {stat.S_IMODE(path.stat().st_mode) for path in sidecar.data_dir.rglob("*")} == {0o600, 0o700}
    sidecar.start()
    assert sidecar.metric("spanwarden_spool_records") == 5
    collector.start()
    assert ids(collector.received(at_least=5)) == [1, 2, 3, 4, 5]
    sidecar.wait_for_log("the spool is empty again")
    # The line is logged once no request waits, which can be just before the file is deleted.
    wait_for(lambda: telemetry_on_disk(sidecar) == b"", "the spool's file to be deleted")


@both
def test_slow_upstream_is_spooled_within_the_senders_deadline(start_sidecar, sink, onward):
    sink.answer = lambda _: Answer(hang=not sink.calls)
    sidecar = start_sidecar(upstream=sink.upstream(onward, timeout="2s"))
    assert sidecar.send(chats(1), "grpc", timeout=2).ok
    assert ids(sink.received(at_least=1)) == [1]


def test_batch_refused_for_good_is_counted_and_blocks_nothing(start_sidecar, sink):
    sink.answer = UNAVAILABLE
    sidecar = start_sidecar(upstream=sink.upstream("http"))
    for first in (1, 2, 3):
        sidecar.send(chats(1, first=first))
    sink.answer = lambda call: Answer(400 if ids(call.records) == [1] else 200)
    sidecar.wait_for_log("the spool is empty again")
    assert ids(sink.received()) == [2, 3]
    assert sidecar.metric("spanwarden_records_total", outcome="rejected") == 1


def test_batch_that_is_never_taken_blocks_nothing(start_sidecar, sink):
    sink.answer = lambda call: UNAVAILABLE if ids(call.records) == [1] else Answer()
    sidecar = start_sidecar(upstream=sink.upstream("http"))
    for first in (1, 2, 3):
        sidecar.send(chats(1, first=first))
    assert ids(sink.received(at_least=2)) == [2, 3]


def test_a_service_whose_route_is_down_holds_back_no_other_in_its_request(start_sidecar, sink):
    sink.answer = lambda call: UNAVAILABLE if b"billing" in call.data else Answer()
    sidecar = start_sidecar(upstream=sink.upstream("grpc"))
    services = ["billing", *(f"shop{number}" for number in range(40))]
    assert sidecar.send(merged(*(traces(chat(id), service=name) for id, name in enumerate(services, 1)))).ok
    assert sidecar.send(chats(1, first=42)).ok
    assert ids(sink.received(at_least=41)) == list(range(2, 43))
    wait_for(
        lambda: (
            sidecar.send(chats(1, first=42)).ok and sidecar.metric("spanwarden_spool_stuck_retries_total")
        ),
        "a retry of the stuck request",
    )
    assert sidecar.metric("spanwarden_spool_records") == 1


@pytest.mark.parametrize(
    ("onward", "answer", "advice"),
    [
        ("http", Answer(401), "upstream.headers"),
        ("http", Answer(404), "upstream.endpoint"),
        ("grpc", Answer(grpc="PERMISSION_DENIED"), "upstream.headers"),
        ("grpc", Answer(grpc="UNIMPLEMENTED"), "pipeline for this signal"),
    ],
)
def test_operators_mistake_keeps_the_spool_and_says_so(start_sidecar, sink, onward, answer, advice):
    sink.answer = answer
    sidecar = start_sidecar(upstream=sink.upstream(onward))
    assert sidecar.send(chats(2)).ok
    assert advice in sidecar.wait_for_log("kept in the spool")
    wait_for(lambda: len(sink.calls) > 1, "a retry")
    sink.answer = Answer()
    assert ids(sink.received(at_least=2)) == [1, 2]


def test_full_spool_refuses_retryably_and_spares_other_signals(start_sidecar, sink):
    sink.answer = UNAVAILABLE
    sidecar = start_sidecar(upstream=sink.upstream("grpc"), spool={"max_size": 10_000}, redaction=ALLOW_ALL)
    sent, reply = fill(sidecar, 3000)
    assert (sent, reply.code, reply.headers["retry-after"]) == (3, 503, "1")
    assert sidecar.send(logs(log("x" * 5000))).ok
    sink.answer = lambda call: UNAVAILABLE if call.signal is TRACES else Answer()
    assert len(sink.received(LOGS, at_least=1)) == 1
    assert sidecar.metric("spanwarden_spool_records", signal="traces") == 3


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_disk_that_takes_no_more_refuses_retryably_and_still_drains(start_sidecar, sink):
    sink.answer = UNAVAILABLE
    sidecar = start_sidecar(upstream=sink.upstream("grpc"), redaction=ALLOW_ALL)
    resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (500_000, 500_000))
    sent, reply = fill(sidecar, 10_000)
    assert reply.retryable
    resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (0, 0))
    sink.answer = Answer()
    wait_for(lambda: sidecar.metric("spanwarden_spool_records") == 0, "the spool to drain")
    assert sent > 32
    assert ids(sink.received()) == list(range(1, sent + 1))
