"""Starting and stopping."""

import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlsplit

import pytest

from tests.support.sidecar import PROTOBUF, request
from tests.support.sink import UNAVAILABLE, Answer
from tests.support.tools import spanwarden, wait_for
from tests.support.traffic import chats, ids, unnamed_agent

FREE = [f"--{name}=127.0.0.1:0" for name in ("grpc", "http", "metrics", "console")]


@pytest.fixture
def start_sidecar(start_sidecar):
    """These tests are about how the process starts and ends, so each sidecar is a new interpreter."""
    return partial(start_sidecar, env={})


def failure(*flags):
    """The one line that `serve` fails with."""
    result = spanwarden("serve", *FREE, *flags, env={})
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize("name", ["grpc", "http", "metrics"])
def test_port_in_use_is_one_clear_line(start_sidecar, tmp_path, name):
    address = urlsplit(getattr(start_sidecar(), name)).netloc
    line = failure("--data-dir", tmp_path, f"--{name}", address)
    assert f"{address}: Address already in use; choose another address with --{name}" in line


def test_two_servers_cannot_share_a_data_directory(start_sidecar):
    assert "another server is using" in failure("--data-dir", start_sidecar().data_dir)


def test_missing_config_is_one_clear_line(tmp_path):
    assert "none.yaml: cannot read" in failure("--config", tmp_path / "none.yaml")


def test_unusable_data_directory_is_one_clear_line(tmp_path):
    (tmp_path / "file").touch()
    assert "cannot use the data directory" in failure("--data-dir", tmp_path / "file")


def test_listener_can_be_off(start_sidecar):
    assert "grpc=" not in start_sidecar("--grpc", "off").wait_for_log("is ready")


@pytest.mark.parametrize("via", ["grpc", "http"])
def test_request_in_flight_at_sigterm_is_spooled_and_drained(start_sidecar, sink, via):
    sink.answer = lambda _: Answer(hang=not sink.calls)
    sidecar = start_sidecar(upstream=sink.upstream("grpc", timeout="1500ms"))
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(sidecar.send, chats(2), via)
        wait_for(lambda: sink.calls, "the request to reach the upstream")
        sidecar.process.terminate()
        sidecar.wait_for_log("stopping")
        assert (sidecar.get("/readyz").code, sidecar.get("/healthz").code) == (503, 200)
        assert sending.result().ok
    assert sidecar.process.wait(20) == 0
    assert ids(sink.received()) == [1, 2]


def test_what_is_left_after_the_grace_period_is_logged(start_sidecar, sink):
    sink.answer = UNAVAILABLE
    sidecar = start_sidecar(upstream=sink.upstream("http"), shutdown_grace="300ms")
    sidecar.send(chats(2))
    assert sidecar.stop() == 0
    assert "traces: 2 records" in sidecar.wait_for_log("are left in")


@pytest.mark.parametrize("onward", ["grpc", "http"])
def test_second_signal_ends_the_wait(start_sidecar, sink, onward):
    sink.answer = Answer(hang=True)
    sidecar = start_sidecar(upstream=sink.upstream(onward, timeout="1h"), shutdown_grace="1h")
    assert sidecar.send(chats(1), "grpc", timeout=1).ok
    sidecar.process.send_signal(signal.SIGINT)
    sidecar.wait_for_log("stopping")
    assert sidecar.stop() == 0


def test_open_traces_are_judged_at_shutdown(start_sidecar):
    sidecar = start_sidecar(audit={"settle": "1h", "idle_timeout": "1h"})
    sidecar.send(unnamed_agent())
    assert sidecar.stop() == 0
    assert "UNKNOWN_AGENT" in sidecar.log()


def test_body_half_sent_at_sigterm_is_taken_and_a_new_request_is_told_to_retry(start_sidecar, sink):
    sidecar = start_sidecar(upstream=sink.upstream("http"))
    body = chats(2).SerializeToString()

    def halves():
        yield body[:50]
        sidecar.wait_for_metric("spanwarden_in_flight_bytes")
        sidecar.process.terminate()
        sidecar.wait_for_log("stopping")
        assert sidecar.send(chats(1, first=3)).retryable
        yield body[50:]

    assert request(sidecar.http + "/v1/traces", "POST", halves(), PROTOBUF).ok
    assert sidecar.process.wait(20) == 0
    assert ids(sink.received()) == [1, 2]
