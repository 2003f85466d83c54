"""Requests with several traces, whose content shares one object."""

import asyncio
import shutil
import time
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count

import pytest

from spanwarden.vault import packs
from spanwarden.vault.errors import StoreError, VaultError
from spanwarden.vault.keys import add_key
from spanwarden.vault.store import Folder
from tests.support.builders import span, trace_id, traces
from tests.vault.support import (
    INPUT_REF,
    Replica,
    Scene,
    chat,
    drain,
    files,
    messages,
    nodes,
    outage,
    references,
)

USERS = {1: "dana", 2: "eve", 3: "dana", 4: "finn"}


def batch(*numbers):
    chats = [chat(f"text {n}", {"user.id": USERS[n]}, trace=n, id=n) for n in numbers or USERS]
    return traces(*chats)


def readable(scene, at="operator"):
    """The traces whose content is found, each exactly once and as it was sent."""
    found = {n: [each.value for each in scene.contents(at).of_trace(trace_id(n))] for n in USERS}
    assert all(values in ([], [messages(f"text {n}")]) for n, values in found.items())
    return {n for n, values in found.items() if values}


def on_disk(scene):
    """The traces that have bytes in any file of the store, whether or not a link leads there."""
    stored = b"".join(files(scene.store / "traces").values())
    folders = {path.parent.name for path in files(scene.store / "traces")}
    hashed = {n: scene.archive().names.trace(trace_id(n)) for n in USERS}
    return {n for n, trace in hashed.items() if bytes.fromhex(trace) in stored or trace in folders}


class Killed(BaseException):
    pass


@contextmanager
def before_change(number, action):
    """Runs `action` before the store's write or removal of this number. Gives a list that then has True."""
    changes, ran = count(), []

    def intercepted(method):
        def call(store, what):
            if next(changes) == number:
                ran.append(True)
                action()
            method(store, what)

        return call

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        patch.setattr(Folder, "write", intercepted(Folder.write))
        patch.setattr(Folder, "remove", intercepted(Folder.remove))
        yield ran


def kill(*_):
    raise Killed


def erase_dana(scene):
    scene.erase(user="dana")


def interrupted(scene, work, interruption):
    """Gives the stored batch again and again, after `work` was interrupted before each of its changes."""
    scene.send(batch())
    original = scene.store.rename(scene.folder / "original")
    for number in count():
        shutil.copytree(original, scene.store)
        with before_change(number, partial(interruption, scene)) as ran:
            work(scene)
        if not ran:
            assert number >= 2
            return
        yield scene
        shutil.rmtree(scene.store)


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


def test_a_request_costs_two_writes_however_many_traces_and_ids_it_has(scene):
    request = traces(
        *(chat(str(n), {"user.id": f"u{n}", "session.id": f"s{n}"}, trace=n) for n in range(1, 99))
    )

    async def run():
        async with Replica(scene.section, scene.folder / "a") as replica:
            await replica.send(traces(chat(trace=100)))
            before = replica.metrics.vault_writes.snapshot()[()]
            await replica.send(request)
            await replica.drained()
            return replica.metrics.vault_writes.snapshot()[()] - before, replica.clean[-1]

    writes, clean = asyncio.run(run())
    assert writes == 2
    values = [scene.contents().get(references(each)[INPUT_REF]).value for each in nodes(clean)]
    assert values == [messages(str(n)) for n in range(1, 99)]


def test_requests_that_arrive_together_share_an_object_of_the_index(scene):
    async def run():
        async with Replica(scene.section, scene.folder / "a") as replica:
            await asyncio.gather(*(replica.send(batch(n)) for n in USERS))
            await replica.drained()

    asyncio.run(run())
    assert len(files(scene.store / "index")) == 1
    assert scene.erase(user="dana") == (2, 2)
    assert readable(scene) == {2, 4}


def test_erasing_cuts_out_only_those_traces_and_the_last_one_takes_the_pack_along(scene):
    first = scene.send(batch())
    assert scene.erase(user="eve") == (1, 1)
    assert readable(scene) == on_disk(scene) == {1, 3, 4}
    assert scene.contents().get(first).value == messages("text 1")
    assert scene.erase(user="dana") == (2, 2)
    assert readable(scene) == on_disk(scene) == {4}
    with pytest.raises(VaultError, match="was erased on"):
        scene.contents().get(first)
    assert scene.erase(trace=4) == (1, 1)
    assert scene.stored() == 0


def test_a_trace_that_was_sent_in_several_batches_is_read_once_and_erased_from_all(scene):
    for replica, request in zip("abc", (batch(1, 2), batch(1, 4), batch(1)), strict=True):
        scene.send(request, replica)
    assert readable(scene) == {1, 2, 4}
    assert scene.erase(trace=1) == (1, 3)
    assert readable(scene) == on_disk(scene) == {2, 4}


def test_a_batch_sent_again_keeps_its_references_and_stays_without_what_was_erased(scene):
    first = scene.send(batch())
    scene.erase(user="eve")
    assert scene.send(batch(), "b") == first
    assert readable(scene) == on_disk(scene) == {1, 3, 4}
    assert scene.stored() == 1


def test_a_staged_pack_is_read_and_cut_while_the_store_is_down(scene):
    scene.send(traces(span()))
    with outage(scene.store):
        first = scene.send(batch())
        assert scene.contents("a").get(first).value == messages("text 1")
        with pytest.raises(StoreError, match="not complete"):
            scene.erase(user="dana", at="a")
    assert readable(scene, "a") == {2, 4}
    drain(scene.section, scene.folder / "a")
    assert readable(scene) == on_disk(scene) == {2, 4}


def test_a_pack_that_another_replica_had_staged_arrives_without_the_erased_user(scene):
    scene.send(traces(span()))
    with outage(scene.store):
        scene.send(batch(), "b")
    scene.erase(user="dana")
    drain(scene.section, scene.folder / "b")
    assert readable(scene) == on_disk(scene) == {2, 4}


def test_an_id_that_was_staged_during_its_erasure_still_cuts_the_stored_pack(scene):
    scene.send(batch())
    with outage(scene.store):
        scene.send(traces(span("GET /", {"session.id": "s"}, trace=2)), "b")
    scene.erase(conversation="s")
    drain(scene.section, scene.folder / "b")
    assert on_disk(scene) == {1, 3, 4}


def test_an_erasure_that_is_killed_at_any_moment_harms_no_other_and_can_be_finished(scene):
    for _ in interrupted(scene, erase_dana, kill):
        assert readable(scene) >= {2, 4}
        erase_dana(scene)
        assert readable(scene) == on_disk(scene) == {2, 4}


def test_two_erasures_of_one_pack_both_hold_however_they_interleave(scene):
    for _ in interrupted(scene, erase_dana, lambda scene: scene.erase(user="eve")):
        assert on_disk(scene) == readable(scene) == {4}


def test_finishing_a_killed_erasure_also_cuts_what_it_wrote_back_of_another(scene):
    scene.send(batch())
    ((path, data),) = files(scene.store / "traces").items()
    scene.erase(user="eve")
    path.write_bytes(packs.without(data, {scene.archive().names.trace(trace_id(4))}))
    scene.erase(user="finn")
    assert on_disk(scene) == {1, 3}


def test_an_erasure_at_any_moment_of_a_write_holds(scene):
    for _ in interrupted(scene, lambda scene: scene.send(batch(1, 2, 3), "b"), erase_dana):
        assert on_disk(scene) == readable(scene) == {2, 4}


def test_a_sweep_at_any_moment_of_an_erasure_leaves_nothing_out_of_reach(scene):
    for _ in interrupted(scene, erase_dana, lambda scene: scene.expire(30, days_later=31)):
        assert on_disk(scene) == readable(scene) <= {2, 4}
        scene.expire(30, days_later=31)
        assert scene.stored() == 0


def test_what_a_killed_writer_left_half_written_is_erased_too(scene):
    scene.send(batch())
    (pack,) = files(scene.store / "traces")
    pack.rename(pack.with_name("pack.0a1b2c3d.partial"))
    scene.erase(user="eve")
    assert scene.stored() == 0


def test_a_store_that_silently_keeps_a_pack_as_it_was_fails_the_erasure(scene, monkeypatch):
    scene.send(batch())
    write = Folder.write
    monkeypatch.setattr(
        Folder,
        "write",
        lambda store, objects: write(store, {k: v for k, v in objects.items() if "/pack" not in k}),
    )
    with pytest.raises(StoreError, match="did not delete"):
        scene.erase(user="eve")


def test_an_erasure_does_not_make_a_pack_younger(scene):
    scene.send(batch())
    scene.age(29)
    scene.erase(user="eve")
    assert scene.expire(30) == 0
    assert [scene.expire(28) for _ in range(2)] == [1, 0]
    assert not files(scene.store / "traces") | files(scene.store / "index")


def test_an_old_link_from_an_id_stays_while_a_pack_has_its_trace(scene):
    scene.send(traces(span("GET /", {"session.id": "s"}, trace=2)))
    scene.age(31)
    scene.send(batch())
    assert [scene.expire(30) for _ in range(2)] == [0, 0]
    assert scene.erase(conversation="s") == (1, 1)


def test_a_pack_that_a_sweep_failed_to_delete_can_still_be_erased(scene, monkeypatch):
    scene.send(batch())
    scene.age(31)
    remove = Folder.remove
    with monkeypatch.context() as patch:
        patch.setattr(
            Folder, "remove", lambda store, names: remove(store, [n for n in names if "/pack" not in n])
        )
        for _ in range(2):
            scene.expire(30)
    assert scene.erase(user="dana") == (2, 2)


def test_a_pack_whose_links_were_lost_expires_by_its_own_age(scene):
    scene.send(batch())
    for path in files(scene.store / "index"):
        path.unlink()
    scene.age(31)
    assert scene.expire(30) == 1


def test_a_rekeyed_pack_needs_no_old_key_and_stays_without_what_was_erased(scene):
    scene.send(batch())
    scene.erase(user="eve")
    key = scene.folder / "key"
    add_key(key)
    assert [scene.contents().rekey(time.time()) for _ in range(2)] == [1, 0]
    lines = key.read_text().splitlines()
    key.write_text("\n".join(lines[:-2] + lines[-1:]))
    assert readable(scene) == {1, 3, 4}


def test_members_that_were_swapped_do_not_decrypt(scene):
    first = scene.send(batch(1, 2))
    ((path, data),) = files(scene.store / "traces").items()
    members = packs.members(data)
    path.write_bytes(packs.join(dict(zip(members, reversed(members.values()), strict=True))))
    with pytest.raises(VaultError, match="is damaged"):
        scene.contents().get(first)


def test_content_behind_a_damaged_header_is_reported_and_does_not_outlast_its_erasure(scene):
    scene.send(batch())
    ((path, data),) = files(scene.store / "traces").items()
    size_of_second = data.index(bytes.fromhex(scene.archive().names.trace(trace_id(2)))) + 16
    path.write_bytes(data[:size_of_second] + b"\1" + data[size_of_second + 1 :])
    with pytest.raises(VaultError, match="is damaged"):
        list(scene.contents().of_trace(trace_id(3)))
    with pytest.raises(VaultError, match="is damaged"):
        scene.contents().rekey(time.time())
    scene.erase(trace=3)
    assert readable(scene) == on_disk(scene) == {1}


def test_an_erasure_that_met_a_damaged_index_does_what_it_can_and_fails(scene):
    scene.send(batch())
    ((path, data),) = files(scene.store / "index").items()
    path.write_bytes(data[:-1])
    for _ in range(2):
        with pytest.raises(VaultError, match=f"may have missed content, as .*{path.name} is damaged"):
            scene.erase(user="dana")
    assert on_disk(scene) == {2, 4}
