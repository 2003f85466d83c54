import asyncio
import base64
import json
import os
import re
import threading
from pathlib import Path
from urllib.parse import unquote

import pytest

from spanwarden.exporter.outcomes import STORAGE_FULL, Refusal
from spanwarden.otlp.signals import METRICS
from spanwarden.vault import uploader
from spanwarden.vault.errors import VaultError
from spanwarden.vault.keys import add_key
from spanwarden.vault.store import Folder
from tests.redaction.support import redact
from tests.support import captures
from tests.support.builders import log, logs, span, traces
from tests.vault.support import (
    INPUT,
    INPUT_REF,
    MARKER,
    SECRET,
    Replica,
    assert_all_stored,
    chat,
    drain,
    files,
    messages,
    open_contents,
    outage,
    parse,
    send,
    settings,
)

KINDS = {"encrypted": {}, "json": {"encryption": "none"}, "jsonl": {"encryption": "none", "format": "jsonl"}}


@pytest.fixture(params=KINDS.values(), ids=KINDS)
def section(request, tmp_path):
    return settings(tmp_path, **request.param)


def file_of(reference):
    return Path(unquote(reference.removeprefix("file://")))


def test_every_capture_goes_through_and_every_reference_resolves(section, tmp_path):
    sent = [
        parse(signal, data)
        for name in captures.CAPTURES
        for signal, data in captures.requests(name)
        if signal is not METRICS
    ]

    async def run():
        async with Replica(section, tmp_path / "data") as replica:
            for request in sent:
                await replica.send(request)
            await replica.drained()
            return replica.clean

    for before, after in zip(sent, asyncio.run(run()), strict=True):
        assert captures.MARKER not in after.SerializeToString()
        assert redact(after) == after
        assert_all_stored(before, after, open_contents(section, tmp_path / "elsewhere"))
    assert any(captures.MARKER in data for data in files(tmp_path).values()) == ("encryption" in section)


def test_content_comes_back_exactly_as_it_was_sent(tmp_path):
    image = {"type": "blob", "content": base64.b64encode(os.urandom(2 << 20)).decode()}
    values = [json.dumps([{"parts": [image]}], indent=1), '[{"content": "cut sh', '"quoted"', "é\0\n", 10**15]
    for more in ({}, {"encryption": "none", "path": str(tmp_path / "plain")}):
        section = settings(tmp_path, **more)
        found = send(section, tmp_path / "data", *[traces(span("chat", {INPUT: value})) for value in values])
        contents = open_contents(section, tmp_path / "data")
        assert [contents.get(each[INPUT_REF]).value for each in found] == values


def test_plain_files_are_as_the_upload_hook_writes_them(tmp_path):
    parts = [{"type": "blob", "content": b"\xff"}]
    request = traces(chat(attributes={"gen_ai.system_instructions": parts}))
    (found,) = send(settings(tmp_path, encryption="none"), tmp_path / "data", request)
    assert found[INPUT_REF].endswith("_inputs.json")
    assert file_of(found[INPUT_REF]).read_text() == messages() + "\n"
    instructions = file_of(found["gen_ai.system_instructions_ref"])
    assert instructions.name.endswith("_system_instruction.json")
    assert instructions.read_text() == '[{"type":"blob","content":"/w=="}]\n'


def test_jsonl_has_one_numbered_message_a_line(tmp_path):
    request = traces(span("chat", {INPUT: '[{"role": "user"}, {"role": "tool"}]'}))
    (found,) = send(settings(tmp_path, **KINDS["jsonl"]), tmp_path / "data", request)
    assert file_of(found[INPUT_REF]).read_text() == '{"role":"user","index":0}\n{"role":"tool","index":1}\n'


@pytest.mark.parametrize(
    "value",
    ['[{"index": 7}]', "[1, 2]", '[{"a":' + "[" * 1010 + "]" * 1010 + "}]"],
    ids=["own index", "no messages", "deep"],
)
def test_jsonl_loses_nothing_of_a_value_that_does_not_suit_it(tmp_path, value):
    (found,) = send(
        settings(tmp_path, **KINDS["jsonl"]), tmp_path / "data", traces(span("chat", {INPUT: value}))
    )
    assert open_contents(settings(tmp_path, encryption="none"), tmp_path).get(found[INPUT_REF]).value == value


def test_a_batch_sent_again_to_any_replica_stores_nothing_twice(section, tmp_path):
    requests = traces(chat(attributes={"user.id": "dana"})), logs(log(SECRET, {INPUT: SECRET}))
    first = send(section, tmp_path / "a", *requests)
    stored = files(tmp_path / "store").keys()
    if "key_file" in section:
        add_key(tmp_path / "key")
    assert send(section, tmp_path / "b", *requests) == first
    assert files(tmp_path / "store").keys() == stored


def test_names_hold_nothing_from_telemetry(section, tmp_path):
    steering = {"user.id": "../../dana", "gen_ai.conversation.id": "/tmp/x\0", "../../x": SECRET}
    first, second = (chat(attributes=steering, trace=byte * 16) for byte in (b"\xab", b"\xcd"))
    send(section, tmp_path / "data", traces(first), traces(first, second))
    names = [str(path.relative_to(tmp_path / "store")) for path in files(tmp_path / "store", "*/*/*")]
    assert len(names) >= 4
    for name in names:
        content = r"traces/../\w{32}/(pack|[0-9a-f]{32}(\.enc|_(inputs|other)\.jsonl?))"
        assert re.fullmatch(content + "|index/--/[0-9a-f]{32}", name)
        assert "abababab" not in name


def test_a_guess_at_the_content_cannot_be_tested_against_a_plain_reference(tmp_path):
    request = traces(chat("yes"))
    ours, theirs = (
        send(settings(tmp_path / name, encryption="none"), tmp_path / name, request)[0] for name in "ab"
    )
    assert file_of(ours[INPUT_REF]).name != file_of(theirs[INPUT_REF]).name


def test_a_folder_with_an_awkward_name_gives_references_that_survive(tmp_path):
    section = settings(tmp_path, path=str(tmp_path / "my vault #1 [é]?@*"))
    (found,) = send(section, tmp_path / "data", traces(chat()))
    carrier = traces(span("chat", found))
    assert redact(carrier) == carrier
    contents = open_contents(section, tmp_path / "data")
    assert [content.value for content in contents.of_trace(chat().trace_id)] == [messages()]


def test_content_is_staged_encrypted_while_the_store_is_down_and_follows_later(tmp_path):
    section = settings(tmp_path)
    with outage(tmp_path / "store"):
        (found,) = send(section, tmp_path / "data", traces(chat()))
        assert open_contents(section, tmp_path / "data").get(found[INPUT_REF]).value == messages()
        assert not any(MARKER in data for data in files(tmp_path).values())
    drain(section, tmp_path / "data")
    assert open_contents(section, tmp_path / "elsewhere").get(found[INPUT_REF]).value == messages()


def test_a_store_that_hangs_does_not_hold_up_the_sender(tmp_path, monkeypatch):
    section, answer, write = settings(tmp_path), threading.Event(), Folder.write

    async def run():
        async with Replica(section, tmp_path / "data") as replica:
            monkeypatch.setattr(uploader, "STORE_TIMEOUT", 0.01)
            monkeypatch.setattr(Folder, "write", lambda *call: answer.wait(20) and write(*call))
            found = await replica.send(traces(chat()))
            assert not files(tmp_path / "store", "*.enc")
            assert await replica.vault.read(found[INPUT_REF]) == messages()
            answer.set()
            await replica.drained()

    asyncio.run(run())
    assert len(files(tmp_path / "store", "*.enc")) == 1


def test_at_the_cap_senders_are_told_to_retry_and_nothing_is_forwarded(tmp_path):
    first, large = traces(chat()), traces(chat(os.urandom(2000).hex()))

    async def run():
        async with Replica(settings(tmp_path, max_staged=1000), tmp_path / "data") as replica:
            with outage(tmp_path / "store"):
                await replica.send(first)
                with pytest.raises(Refusal, match="max_staged") as refusal:
                    await replica.send(large)
                assert (refusal.value.cause, len(replica.clean)) == (STORAGE_FULL, 1)
            await replica.drained()
            assert INPUT_REF in await replica.send(large)

    asyncio.run(run())


def test_staged_content_past_its_retention_is_dropped(tmp_path):
    with outage(tmp_path / "store"):
        send(settings(tmp_path), tmp_path / "data", traces(chat()))
    drain(settings(tmp_path, retention="1ms"), tmp_path / "data")
    assert not files(tmp_path / "store", "*.enc")


def test_a_damaged_staging_file_is_mended(tmp_path):
    section = settings(tmp_path)
    with outage(tmp_path / "store"):
        (found,) = send(section, tmp_path / "data", traces(chat()))
    with (tmp_path / "data" / "vault.db").open("r+b") as file:
        file.write(bytes(100))
    drain(section, tmp_path / "data")
    assert open_contents(section, tmp_path / "elsewhere").get(found[INPUT_REF]).value == messages()


def test_staged_content_is_not_abandoned_for_another_vault(tmp_path):
    with outage(tmp_path / "store"):
        send(settings(tmp_path), tmp_path / "data", traces(chat()))
    with pytest.raises(VaultError, match=r"waits for another vault\.path"):
        send(settings(tmp_path, path=str(tmp_path / "other")), tmp_path / "data")


def test_a_server_with_the_wrong_key_encryption_or_version_does_not_start(tmp_path):
    section = settings(tmp_path)
    send(section, tmp_path / "data")
    (tmp_path / "other").mkdir()
    with pytest.raises(VaultError, match="another key"):
        send(settings(tmp_path / "other", path=section["path"]), tmp_path / "data")
    with pytest.raises(VaultError, match="encryption: aes-256-gcm"):
        send(settings(tmp_path, encryption="none"), tmp_path / "data")
    (tmp_path / "store" / "vault.json").write_text('{"version": 3}')
    with pytest.raises(VaultError, match="format version 3"):
        send(section, tmp_path / "data")


@pytest.mark.parametrize(
    ("entry", "stored"),
    [
        ({"content": "evaluation_text"}, True),
        ({"content": "tool_results"}, False),
        ({"content": "all", "when": {"service": "shop"}}, False),
    ],
)
def test_a_single_value_is_stored_if_its_class_always_is(tmp_path, entry, stored):
    async def run():
        async with Replica(settings(tmp_path, store=[entry]), tmp_path / "data") as replica:
            reference = await replica.vault.put(
                bytes(15) + b"\1", "", "gen_ai.evaluation.explanation", SECRET
            )
            return reference and replica.vault.holds(reference) and await replica.vault.read(reference)

    assert asyncio.run(run()) == (SECRET if stored else None)


@pytest.mark.parametrize(("store", "stored"), [({}, False), ({"store": [{"content": "all"}]}, True)])
def test_ordinary_records_are_stored_only_if_the_user_wrote_what_to_store(tmp_path, store, stored):
    (found,) = send(settings(tmp_path, **store), tmp_path / "data", traces(span("GET", {"app.note": SECRET})))
    assert bool(found) == stored
