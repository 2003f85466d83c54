"""A real server and the real commands, with a folder as the store."""

import json

import pytest
import yaml

from spanwarden.config import Config
from spanwarden.otlp.signals import TRACES
from spanwarden.redaction.redactor import Redactor
from tests.redaction.support import redact
from tests.support.builders import log, logs, traces
from tests.support.tools import spanwarden, wait_for
from tests.vault.support import INPUT, INPUT_REF, MARKER, chat, files, messages, references, send, settings

TRACE = chat().trace_id.hex()


@pytest.fixture
def content(tmp_path):
    def run(*arguments, vault=None):
        config = {"data_dir": "data", "vault": vault or {"path": "store", "key_file": "key"}}
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        return spanwarden("content", *arguments, "--config", tmp_path / "config.yaml")

    return run


@pytest.fixture
def reference(tmp_path):
    request = traces(chat(attributes={"user.id": "dana"}, id=5))
    return send(settings(tmp_path), tmp_path / "data", request)[0][INPUT_REF]


def test_get_prints_the_content_and_logs_the_access(content, reference, tmp_path):
    result = content("get", reference)
    assert (result.returncode, result.stdout) == (0, messages() + "\n")
    entry = json.loads((tmp_path / "data" / "vault-access.log").read_text())
    assert (entry["action"], entry["subject"]) == ("get", reference)


def test_get_by_trace_says_where_each_piece_was(content, reference):
    line = {"ref": reference, "span_id": "0000000000000005", "attribute": INPUT_REF, "content": messages()}
    assert json.loads(content("get", "--trace", TRACE).stdout) == line


def test_an_access_that_cannot_be_logged_shows_nothing(content, reference):
    result = content("get", reference, vault={"path": "store", "key_file": "key", "access_log": "store"})
    assert (result.returncode, result.stdout) == (2, "")
    assert "access log" in result.stderr


def test_erase_says_what_it_did_and_keeps_the_id_out_of_the_log(content, reference, tmp_path):
    assert content("erase", "--user", "dana").stdout == f"erased 1 object of 1 trace\n{TRACE}\n"
    assert "was erased" in content("get", reference).stderr
    assert "dana" not in (tmp_path / "data" / "vault-access.log").read_text()


def test_erase_takes_the_real_id_behind_a_sidecar_that_made_pseudonyms(reference, tmp_path):
    redaction = {"pseudonymize": {"keys": ["user.id"], "key_file": str(tmp_path / "key")}}
    policy = Config.model_validate({"redaction": redaction | {"allow": [{"content": "all"}]}}).policy()
    later = redact(traces(chat(attributes={"user.id": "dana"}, trace=7)), Redactor(policy))
    send(settings(tmp_path), tmp_path / "data", later, traces(chat(attributes={"user.id": "erin"}, trace=8)))
    config = {"data_dir": "data", "vault": settings(tmp_path), "redaction": redaction}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    result = spanwarden("content", "erase", "--user", "dana", "--config", tmp_path / "config.yaml")
    summary, *erased = result.stdout.splitlines()
    assert (summary, set(erased)) == ("erased 2 objects of 2 traces", {TRACE, chat(trace=7).trace_id.hex()})


def test_a_link_hides_its_trace_id_and_one_without_still_erases(content, tmp_path):
    dana, trace = {"user.id": "dana"}, b"\xab" * 16
    send(
        settings(tmp_path),
        tmp_path / "data",
        traces(chat(attributes=dana, trace=trace)),
        logs(log(None, {INPUT: "a"} | dana)),
    )
    links = files(tmp_path / "store" / "index").values()
    assert [trace in data for data in links] == [False, False]
    result = content("erase", "--user", "dana")
    assert result.stdout == f"erased 2 objects of 2 traces\n{trace.hex()}\n"
    assert "no id for 1 trace" in result.stderr


@pytest.mark.parametrize("more", [{}, {"encryption": "none"}], ids=["encrypted", "plain"])
def test_a_transcript_shows_each_message_once(content, tmp_path, more):
    def said(role, **part):
        return {"role": role, "parts": [{"type": "text"} | part]}

    asked = [
        said("user", content="yes"),
        said("user", content="Where?\nassistant:"),
        said("user", content="yes"),
    ]
    call = said("assistant", type="tool_call", id="1", name="lookup", arguments={"order": 7})
    result = said("tool", type="tool_call_response", id="1", response="in Oslo")
    turns = [(asked, call), ([*asked, call, result], said("assistant", content="It is in Oslo."))]
    spans = [
        chat(
            attributes={INPUT: json.dumps(inputs), "gen_ai.output.messages": json.dumps([output])}, id=number
        )
        for number, (inputs, output) in enumerate(turns, 1)
    ]
    vault = settings(tmp_path, **more)
    send(vault, tmp_path / "data", traces(*spans))
    assert content("get", "--trace", TRACE, "--format", "transcript", vault=vault).stdout == (
        "user:\n  yes\n\nuser:\n  Where?\n  assistant:\n\nuser:\n  yes\n\n"
        'tool call:\n  lookup {"order":7}\n\ntool result:\n  in Oslo\n\nassistant:\n  It is in Oslo.\n'
    )


def test_expire_takes_an_age(content, reference):
    assert content("expire", "--older-than", "0s").stdout == "deleted 1 object\n"


def test_a_wrong_or_missing_key_is_explained(content, reference, tmp_path):
    assert spanwarden("content", "keygen", tmp_path / "other").returncode == 0
    for key, complaint in (("other", "which is not in"), ("absent", "cannot read"), (None, "needs a key")):
        result = content("get", reference, vault={"path": "store", "key_file": key})
        assert (result.returncode, result.stdout) == (2, "")
        assert complaint in result.stderr


@pytest.mark.parametrize("path", ["https://host/x", "s3://", "s3://me:pw@bucket", "s3://bucket/*"])
def test_a_path_that_is_no_store_is_refused(content, path):
    result = content("get", TRACE, vault={"path": path, "encryption": "none"})
    assert result.returncode == 2
    assert "vault.path" in result.stderr


def test_a_server_takes_up_a_rotated_key(start_sidecar, sink, content, tmp_path):
    sidecar = start_sidecar(upstream=sink.upstream("grpc"), vault=settings(tmp_path))
    (tmp_path / "old").write_text((tmp_path / "key").read_text())
    assert spanwarden("content", "keygen", "--rotate", tmp_path / "key").returncode == 0
    sidecar.wait_for_metric("spanwarden_config_reloads_total", result="ok")
    assert sidecar.send(traces(chat())).ok
    reference = references(sink.received(TRACES, 1)[0])[INPUT_REF]
    assert content("get", reference).stdout == messages() + "\n"
    assert content("get", reference, vault={"path": "store", "key_file": "old"}).returncode == 2
    assert MARKER not in sidecar.written() + sidecar.log().encode()


def test_a_server_deletes_what_is_past_its_retention(start_sidecar, reference, tmp_path):
    sidecar = start_sidecar(vault=settings(tmp_path, retention="100ms"))
    sidecar.wait_for_metric("spanwarden_vault_expired_total")
    wait_for(lambda: not files(tmp_path / "store", "*/*/*"), "an empty store")
