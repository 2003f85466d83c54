"""Today's server and commands open whole what a release stored. `record.py` says what that is."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from spanwarden.otlp.signals import LOGS, METRICS
from tests.console.support import fetch
from tests.support.builders import plain
from tests.support.sidecar import Sidecar
from tests.support.tools import spanwarden, wait_for
from tests.upgrade.record import AUDIT, ERASED, HELD, QUARANTINED, RECORDED_IN, SPOOLED, VAULTS, prompt

ARCHIVES = sorted(Path(__file__).parent.glob("7f8b3ed-*.tar.gz"))
KEEP_FOR_EVER = {section: {"retention": "36500d"} for section in ("quarantine", "history", "scoring")}
SPAN_NAMES = ["invoke_agent", "chat small", "execute_tool lookup"]


def hex_id(trace):
    return f"{trace:032x}"


def moved(url, folder):
    return url.replace(RECORDED_IN.as_uri(), folder.as_uri())


def unpack(path, folder):
    """Returns the `vault` section. Staging names its vault by URL, so that value is changed to the copy's."""
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
    with closing(sqlite3.connect(folder / "data" / "vault.db")) as staging, staging:
        (vault,) = staging.execute("SELECT vault FROM state").fetchone()
        staging.execute("UPDATE state SET vault = ?", (moved(vault, folder),))
    return VAULTS[path.name.removesuffix(".tar.gz").rpartition("-")[2]]


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def sidecar(request, tmp_path, sink):
    """Not yet started."""
    vault = unpack(request.param, tmp_path)
    config = {"upstream": sink.upstream("grpc"), "vault": vault, "audit": AUDIT, **KEEP_FOR_EVER}
    sidecar = Sidecar(tmp_path, config)
    yield sidecar
    sidecar.kill()


def test_everything_that_the_release_stored_is_still_there(sidecar, sink):
    def attempt(*arguments):
        return spanwarden(*arguments, "--config", sidecar.config_file)

    def run(*arguments):
        result = attempt(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def as_json(*arguments):
        return json.loads(run(*arguments, "--format", "json"))

    # Commands read the staging and the quarantine before any server has opened them.
    assert json.loads(run("content", "get", hex_id(HELD)))["content"] == prompt(HELD)
    (entry,) = as_json("quarantine", "list")["traces"]
    assert (entry["trace_id"], entry["verdict"], entry["spans"]) == (hex_id(QUARANTINED), "UNKNOWN_AGENT", 3)
    assert "UNKNOWN_AGENT" in run("quarantine", "show", hex_id(QUARANTINED))

    # The spools drain, the held trace is audited and sent on, and the quarantined one stays until released.
    sidecar.fork()
    assert {int.from_bytes(each.trace_id) for each in sink.received(at_least=9)} == {SPOOLED, ERASED, HELD}
    assert sorted(each.event_name for each in sink.received(LOGS, 4)) == [
        "",
        *["gen_ai.evaluation.result"] * 3,
    ]
    assert len(sink.received(METRICS, 1)) == 1
    run("quarantine", "release", "--all")
    spans = sorted(sink.received(at_least=12), key=lambda each: (each.trace_id, each.span_id))
    assert [each.name for each in spans] == SPAN_NAMES * 4

    # Staged content reaches the store, references resolve, and the tombstone and the links still work.
    wait_for(
        lambda: sidecar.metric("spanwarden_vault_staged_objects") == 0, "the staged content to be stored"
    )
    references = {
        int.from_bytes(each.trace_id): moved(
            plain(each.attributes)["gen_ai.input.messages_ref"], sidecar.folder
        )
        for each in spans[1::3]
    }
    for trace in (SPOOLED, QUARANTINED, HELD):
        assert run("content", "get", references[trace]) == prompt(trace) + "\n"
    assert "was erased" in attempt("content", "get", references[ERASED]).stderr
    assert run("content", "erase", "--user", f"user{SPOOLED}") == "erased 1 object of 1 trace\n"

    # The console has the traces that the release audited. Today's server never audited these.
    for trace, verdict in ((SPOOLED, "CONFORMANT"), (ERASED, "CONFORMANT"), (QUARANTINED, "UNKNOWN_AGENT")):
        page = fetch(sidecar, f"/traces/{hex_id(trace)}")
        assert page.code == 200
        assert [text for text in (verdict, *SPAN_NAMES) if text not in page.body] == []

    # The monitor keeps its definition, its pause, its run and its scores.
    (monitor,) = as_json("monitor", "list")
    assert monitor["definition"]["metrics"] == ["tool_success"]
    assert "The monitor is paused." in run("monitor", "status")
    assert monitor["last_run"]
    samples = as_json("monitor", "samples", "tools")
    scores = {each["trace_id"]: [score["value"] for score in each["scores"]] for each in samples}
    assert scores == {hex_id(trace): [1] for trace in (SPOOLED, ERASED, QUARANTINED)}

    assert sidecar.stop() == 0
    assert " ERROR " not in sidecar.log().upper()
    assert not list(sidecar.data_dir.rglob("*.damaged"))


def test_there_is_an_archive_of_each_kind_of_vault():
    assert {f"7f8b3ed-{kind}.tar.gz" for kind in VAULTS} <= {path.name for path in ARCHIVES}
