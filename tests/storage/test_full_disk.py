"""A data directory on a small file system of its own, which something else fills. Mounting it takes root."""

import os
import subprocess
from contextlib import contextmanager, suppress
from itertools import count

import pytest

from spanwarden.otlp.json.decoder import from_json
from spanwarden.otlp.signals import TRACES
from spanwarden.storage.errors import StorageError
from tests.storage.test_recovery import crashed, is_unchanged, read
from tests.support.builders import records, traces
from tests.support.sink import UNAVAILABLE, Answer
from tests.support.tools import wait_for
from tests.support.traffic import ids
from tests.vault import support as vault

SPANS = 20


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if subprocess.run(command, capture_output=True, check=False).returncode:
        pytest.skip("cannot mount a tmpfs here")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    with suppress(OSError), open(disk / "filler", "wb", buffering=0) as file:
        while file.write(bytes(4096)):
            pass
    yield
    (disk / "filler").unlink()


class App:
    """Sends whole traces, and remembers the spans that were acknowledged."""

    def __init__(self, sidecar):
        self.sidecar = sidecar
        self.acknowledged = []
        self._ids = count(1)

    def send(self):
        chosen = [next(self._ids) for _ in range(SPANS)]
        padding = {"gen_ai.agent.description": "x" * 2000}
        reply = self.sidecar.send(
            traces(*(vault.chat(os.urandom(1000).hex(), padding, id=n, trace=n) for n in chosen))
        )
        if reply.ok:
            self.acknowledged += chosen
        return reply

    def send_until_refused(self):
        refusal = next(reply for reply in (self.send() for _ in range(500)) if not reply.ok)
        assert (refusal.retryable, "retry-after" in refusal.headers) == (True, True)
        assert self.sidecar.metric("spanwarden_requests_refused_total", reason="storage_full")

    def send_until_taken(self):
        wait_for(lambda: self.send().ok, "a request to be taken")

    def wait_for_all(self, sink):
        wait_for(lambda: set(self.acknowledged) <= set(ids(sink.received())), "every acknowledged span")

    def restart(self):
        self.sidecar.kill()
        self.sidecar.fork()


def test_the_spool_drains_on_a_full_disk_and_after_a_restart(disk, start_sidecar, sink):
    sink.answer = UNAVAILABLE
    app = App(start_sidecar(data_dir=str(disk), upstream=sink.upstream("http")))
    for _ in range(40):
        assert app.send().ok
    with filled(disk):
        app.send_until_refused()
        app.restart()
        sink.answer = Answer()
        app.wait_for_all(sink)
        app.send_until_taken()


def test_the_history_leaves_the_last_room_to_the_spool(disk, start_sidecar, sink):
    sink.answer = UNAVAILABLE
    app = App(start_sidecar(data_dir=str(disk), upstream=sink.upstream("http"), audit={"settle": "10ms"}))
    for _ in range(30):
        assert app.send().ok

    def in_history():
        count = app.sidecar.metric
        return sum(count("spanwarden_history_traces_total", outcome=each) for each in ("kept", "failed"))

    wait_for(lambda: in_history() >= 20 * SPANS, "the history's writes")
    for _ in range(10):
        assert app.send().ok
    app.sidecar.wait_for_log("the disk that holds the history is nearly full")


def test_a_spool_that_could_not_be_created_is_no_obstacle(disk, start_sidecar, sink):
    sink.answer = UNAVAILABLE
    app = App(start_sidecar(data_dir=str(disk), upstream=sink.upstream("http")))
    with filled(disk):
        app.send_until_refused()
        app.restart()
    app.send_until_taken()
    sink.answer = Answer()
    app.wait_for_all(sink)


def test_a_damaged_spool_is_mended_once_there_is_room(disk, start_sidecar, sink):
    sink.answer = UNAVAILABLE
    app = App(start_sidecar(data_dir=str(disk), upstream=sink.upstream("http")))
    for _ in range(10):
        assert app.send().ok
    app.sidecar.kill()
    with (disk / "spool" / "traces.db").open("r+b") as file:
        file.write(bytes(4096))
    sink.answer = Answer()
    with filled(disk):
        app.sidecar.fork()
    app.wait_for_all(sink)


def test_held_spans_outlast_a_full_disk_and_a_restart(disk, start_sidecar, sink):
    config = {"data_dir": str(disk), "upstream": sink.upstream("http")}
    app = App(start_sidecar(**config, audit={"repair": True, "settle": "1h", "idle_timeout": "2h"}))
    for _ in range(20):
        assert app.send().ok
    with filled(disk):
        app.send_until_refused()
        app.sidecar.write_config(config | {"audit": {"repair": True}})
        app.restart()
    app.send_until_taken()
    app.wait_for_all(sink)


def test_a_hold_that_fills_the_disk_can_still_empty_itself(disk, start_sidecar, sink):
    config = {"data_dir": str(disk), "upstream": sink.upstream("http")}
    app = App(start_sidecar(**config, audit={"repair": True, "settle": "1h", "idle_timeout": "2h"}))
    app.send_until_refused()
    app.sidecar.reload(config | {"audit": {"repair": True}})
    app.wait_for_all(sink)
    app.send_until_taken()


def test_staged_content_outlasts_a_full_disk_and_a_restart(disk, start_sidecar, sink, tmp_path):
    section = vault.settings(tmp_path)
    app = App(start_sidecar(data_dir=str(disk), upstream=sink.upstream("http"), vault=section))
    with vault.outage(tmp_path / "store"):
        for _ in range(20):
            assert app.send().ok
        with filled(disk):
            app.send_until_refused()
            app.restart()
    app.send_until_taken()
    wait_for(lambda: not app.sidecar.metric("spanwarden_vault_staged_objects"), "the uploads")
    contents = vault.open_contents(section, tmp_path)
    assert ids(sink.received()) == app.acknowledged
    assert all(contents.get(vault.references(each)[vault.INPUT_REF]).value for each in sink.received())


def test_files_hold_whole_lines_after_a_full_disk(disk, start_sidecar):
    app = App(start_sidecar(data_dir=str(disk)))
    assert app.send().ok
    with filled(disk):
        app.send_until_refused()
    app.send_until_taken()
    lines = [line for path in (disk / "files").iterdir() for line in path.read_bytes().splitlines()]
    requests = [vault.parse(TRACES, from_json(TRACES, line)) for line in lines]
    assert ids(each for request in requests for each in records(request)) == app.acknowledged


def test_a_history_that_cannot_be_written_holds_up_no_telemetry(disk, start_sidecar, sink):
    app = App(start_sidecar(data_dir=str(disk), upstream=sink.upstream("http")))
    with filled(disk):
        assert app.send().ok
        app.sidecar.wait_for_log("history.db")
        assert app.send().ok
    app.wait_for_all(sink)
    assert app.sidecar.stop() == 0


@pytest.mark.parametrize("page", [0, 10])
def test_a_damaged_database_waits_unchanged_for_room_and_is_then_recovered(disk, page):
    before = crashed(disk, "WAL", page)
    with filled(disk), pytest.raises(StorageError):
        read(disk, "WAL")
    assert len(read(disk, "WAL")) == (97 if page else 101)
    assert is_unchanged(disk / "test.damaged", before)
