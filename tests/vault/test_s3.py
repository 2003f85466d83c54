"""Against a real S3 server."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

from spanwarden.otlp.signals import METRICS, TRACES
from spanwarden.vault import index, packs
from spanwarden.vault.retention import expire
from spanwarden.vault.store import Store
from tests.support import captures
from tests.support.builders import trace_id, traces
from tests.support.tools import spanwarden, wait_for
from tests.vault.conftest import EARLY_SEAWEED
from tests.vault.seaweed import BUCKET, ENVIRONMENT, Seaweed
from tests.vault.support import (
    INPUT_REF,
    Replica,
    assert_all_stored,
    chat,
    messages,
    open_archive,
    open_contents,
    parse,
    references,
    settings,
)

STAGED = "spanwarden_vault_staged_objects"


@pytest.fixture(scope="module")
def s3(request, tmp_path_factory):
    server = request.config.stash.get(EARLY_SEAWEED, None) or Seaweed(tmp_path_factory.mktemp("seaweed"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        try:
            yield server.start()
        finally:
            server.kill()


@pytest.fixture(scope="module")
def warm_s3(s3):
    return s3.warm_up()


@pytest.fixture
def section(warm_s3, tmp_path):
    return settings(tmp_path, path=f"s3://{BUCKET}/{tmp_path.name}", options=warm_s3.options)


def test_every_reference_resolves_across_an_outage_and_a_kill(
    s3, section, start_sidecar, sink, tmp_path, monkeypatch
):
    sent = [each for name in captures.CAPTURES for each in captures.requests(name) if each[0] is not METRICS]
    sidecar = start_sidecar(upstream=sink.upstream("grpc"), vault=section)

    def send_all(requests):
        for signal, data in requests:
            assert sidecar.send(data, signal=signal).ok

    third = len(sent) // 3
    send_all(sent[:third])
    wait_for(lambda: not sidecar.metric(STAGED), "the first uploads")
    s3.go_down()
    send_all(sent[third : 2 * third])
    assert sidecar.metric(STAGED)
    sidecar.kill()
    assert captures.MARKER not in sidecar.written()
    sidecar.fork()
    send_all(sent[2 * third :])
    s3.start()
    wait_for(lambda: not sidecar.metric(STAGED), "the backlog to be uploaded", timeout=60)

    contents = open_contents(section, tmp_path / "elsewhere")
    monkeypatch.setattr(Store, "read", cache(Store.read))  # Many references lead to one object.
    for (signal, data), call in zip(sent, sink.calls, strict=True):
        assert captures.MARKER not in call.data
        assert_all_stored(parse(signal, data), parse(signal, call.data), contents)
    stored = s3.files().cat(s3.files().find(section["path"]))
    assert not any(captures.MARKER in data for data in stored.values())
    sidecar.kill()
    sidecar.fork()
    send_all(sent[: 2 * third])
    wait_for(lambda: not sidecar.metric(STAGED), "the last uploads")
    content = s3.files().find(section["path"] + "/traces")
    assert content == sorted(name for name in stored if "/traces/" in name)


def test_the_commands_work_from_the_store_alone(section, start_sidecar, sink, tmp_path):
    sidecar = start_sidecar(upstream=sink.upstream("grpc"), vault=section)
    assert sidecar.send(traces(chat(attributes={"user.id": "dana"}))).ok
    wait_for(lambda: not sidecar.metric(STAGED), "the upload", timeout=60)
    assert sidecar.stop() == 0
    reference = references(sink.received(TRACES, 1)[0])[INPUT_REF]
    flags = ["--config", sidecar.config_file, "--data-dir", tmp_path / "elsewhere"]
    assert spanwarden("content", "get", reference, *flags).stdout == messages() + "\n"
    assert spanwarden("content", "erase", "--user", "dana", *flags).stdout.splitlines() == [
        "erased 1 object of 1 trace",
        sink.received(TRACES, 1)[0].trace_id.hex(),
    ]
    assert "was erased" in spanwarden("content", "get", reference, *flags).stderr


def store_one(section, data_dir, request):
    """A store that has just started may answer late, and then the content is staged first."""

    async def run():
        async with Replica(section, data_dir) as replica:
            found = await replica.send(request)
            await replica.drained()
            return found

    return asyncio.run(run())


def test_replicas_and_erasers_that_work_at_once_on_the_same_packs_stay_exact(section, tmp_path, monkeypatch):
    monkeypatch.setattr(index, "_FULL", (2, 1))
    chats = [chat(str(trace), {"user.id": f"user{trace % 4}"}, trace=trace) for trace in range(1, 13)]
    store_one(section, tmp_path / "a", traces(*chats[:8]))
    store_one(section, tmp_path / "a", traces(*chats[4:]))
    archive = open_archive(section)

    def erase(user):
        return open_contents(section, tmp_path).erase(set(), {archive.names.id("user", user)}, time.time())

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(erase, user) for user in ("user0", "user1")]
        jobs += [
            pool.submit(archive.index.compact),
            pool.submit(store_one, section, tmp_path / "b", traces(*chats)),
        ]
        for job in jobs:
            job.result()
    kept = {archive.names.trace(trace_id(trace)) for trace in range(1, 13) if trace % 4 > 1}
    stored = archive.store.read_all(list(archive.store.find("traces")))
    assert {trace for pack in stored.values() for trace in packs.members(pack)} == kept
    contents = open_contents(section, tmp_path)
    assert [each.value for each in contents.of_trace(trace_id(6))] == [messages("6")]
    assert [expire(archive.store, 3600, time.time() + 7200) for _ in range(2)] == [3, 0]
    assert not archive.store.find("index")


def test_a_plain_reference_opens_with_any_s3_client(s3, section, tmp_path):
    found = store_one(section | {"encryption": "none"}, tmp_path / "data", traces(chat()))
    assert json.loads(s3.files().cat(found[INPUT_REF])) == json.loads(messages())
    assert s3.files().info(found[INPUT_REF])["ContentType"] == "application/json"


def test_retention_goes_by_the_age_of_objects(section, tmp_path):
    store_one(section, tmp_path / "data", traces(chat(attributes={"user.id": "dana"})))
    store = open_archive(section).store
    assert [expire(store, 3600, time.time() + later) for later in (0, 3700)] == [0, 1]
    assert not store.find("index")
