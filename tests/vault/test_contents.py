import time

import pytest

from spanwarden.vault.errors import StoreError, VaultError
from spanwarden.vault.keys import add_key
from spanwarden.vault.store import Folder
from tests.support.builders import log, logs, span, traces
from tests.vault.support import (
    INPUT,
    MARKER,
    SECRET,
    Scene,
    chat,
    drain,
    files,
    messages,
    outage,
)

DANA = {"user.id": "dana"}


@pytest.fixture(params=[{}, {"encryption": "none"}], ids=["encrypted", "plain"])
def scene(request, tmp_path):
    return Scene(tmp_path, **request.param)


def test_erasing_a_trace_spares_the_same_content_of_another(scene):
    first, second = scene.send(traces(chat(trace=1))), scene.send(traces(chat(trace=2)))
    assert scene.erase(trace=1) == (1, 1)
    assert scene.contents().get(second).value == messages()
    with pytest.raises(VaultError, match="was erased on"):
        scene.contents().get(first)


@pytest.mark.parametrize(("kind", "key"), [("user", "enduser.id"), ("conversation", "session.id")])
def test_an_id_that_only_the_root_carried_to_another_replica_reaches_the_content(scene, kind, key):
    scene.send(traces(chat(trace=1)))
    scene.send(traces(span("GET /", {key: "dana"}, trace=1)), "b")
    scene.send(traces(chat(trace=2, attributes={key: "eve"})))
    assert scene.erase(**{kind: "dana"}) == (1, 1)
    assert scene.stored() == 1


def test_a_user_and_a_conversation_with_one_id_are_not_confused(scene):
    scene.send(traces(chat(attributes=DANA)))
    assert scene.erase(conversation="dana") == (0, 0)


def test_a_log_with_no_trace_id_is_erased_by_its_user(scene):
    scene.send(logs(log(None, {INPUT: SECRET} | DANA), log(None, {INPUT: SECRET, "user.id": "eve"})))
    assert scene.erase(user="dana") == (1, 1)
    assert scene.stored() == 1


def test_a_batch_sent_again_does_not_bring_erased_content_back(scene):
    request = traces(chat(attributes=DANA))
    scene.send(request)
    scene.erase(user="dana")
    scene.send(request, "b")
    assert scene.stored() == 0


def test_a_user_who_returns_after_an_erasure_is_stored_again(scene):
    scene.send(traces(chat(attributes=DANA, trace=1)))
    scene.erase(user="dana")
    assert scene.contents().get(scene.send(traces(chat(attributes=DANA, trace=2)))).value == messages()


def test_what_another_replica_had_staged_never_reaches_the_store(scene):
    scene.send(traces(chat(trace=1)))
    with outage(scene.store):
        scene.send(traces(span("GET /", DANA, trace=1), chat(trace=2, attributes=DANA)), "b")
    scene.erase(user="dana")
    drain(scene.section, scene.folder / "b")
    assert scene.stored() == 0


def test_an_erasure_between_a_writers_check_and_its_write_still_holds(scene, monkeypatch):
    scene.send(traces(span()))
    write = Folder.write

    def erase_first(store, objects):
        if any(name.startswith("traces") for name in objects):
            scene.erase(user="dana")
        write(store, objects)

    monkeypatch.setattr(Folder, "write", erase_first)
    scene.send(traces(chat(attributes=DANA)))
    assert scene.stored() == 0


def test_staged_copies_are_wiped_even_while_the_store_is_down(tmp_path):
    scene = Scene(tmp_path, encryption="none")
    scene.send(traces(chat(trace=1)))
    with outage(scene.store):
        scene.send(traces(chat(SECRET * 2000, DANA, trace=1)))
        assert any(MARKER in data for data in files(tmp_path / "a").values())
        with pytest.raises(StoreError, match="not complete"):
            scene.erase(user="dana", at="a")
        assert not any(MARKER in data for data in files(tmp_path / "a").values())
    assert scene.erase(user="dana", at="a") == (1, 1)


def test_a_store_that_silently_keeps_objects_fails_the_erasure(scene, monkeypatch):
    scene.send(traces(chat(trace=1)))
    monkeypatch.setattr(Folder, "remove", lambda *_: None)
    with pytest.raises(StoreError, match="did not delete"):
        scene.erase(trace=1)


def test_erasing_with_the_wrong_key_or_path_is_an_error(tmp_path):
    Scene(tmp_path).send(traces(chat()))
    with pytest.raises(VaultError, match="no vault at"):
        Scene(tmp_path, path=str(tmp_path / "typo")).erase(trace=1)
    (tmp_path / "key").unlink()
    with pytest.raises(VaultError, match="another key"):
        Scene(tmp_path).erase(trace=1)


def test_only_references_into_the_vault_are_read(scene):
    reference = scene.send(traces(chat()))
    root = scene.store.as_uri()
    for other in (
        (scene.folder / "key").as_uri(),
        f"{root}/../key",
        f"{root}/vault.json",
        f"{reference}/../../../../../key",
        f"{reference}\n",
        reference.replace(root, root + "2"),
        reference.replace(root, "s3://bucket"),
        f"simplecache::{reference}",
    ):
        with pytest.raises(VaultError, match="no reference to content in the vault"):
            scene.contents().get(other)


def test_a_link_in_the_store_is_not_followed(scene):
    reference = scene.send(traces(chat()))
    (path,) = files(scene.store / "traces")
    path.symlink_to(path.rename(scene.folder / "outside"))
    with pytest.raises(VaultError, match="is a link"):
        scene.contents().get(reference)


def test_a_cut_object_is_reported(scene):
    reference = scene.send(traces(chat()))
    ((path, data),) = files(scene.store / "traces").items()
    path.write_bytes(data[:-5])
    with pytest.raises(VaultError, match="is damaged"):
        scene.contents().get(reference)


def test_after_rekeying_the_old_key_can_go(tmp_path):
    scene = Scene(tmp_path)
    reference = scene.send(traces(chat()))
    add_key(tmp_path / "key")
    assert [scene.contents().rekey(time.time()) for _ in range(2)] == [1, 0]
    lines = (tmp_path / "key").read_text().splitlines()
    (tmp_path / "key").write_text("\n".join(lines[:-2] + lines[-1:]))
    assert scene.contents().get(reference).value == messages()


def test_retention_deletes_old_content_and_its_links(scene):
    scene.send(traces(chat(attributes=DANA, trace=1)))
    scene.age(31)
    recent = scene.send(traces(chat(trace=2)))
    assert scene.expire(30) == 1
    assert not files(scene.store / "index")
    assert scene.contents().get(recent).value == messages()


def test_an_old_link_stays_while_its_trace_has_content(scene):
    scene.send(traces(span("GET /", DANA, trace=1)))
    scene.age(31)
    scene.send(traces(chat(trace=1)))
    scene.expire(30)
    assert scene.erase(user="dana") == (1, 1)


def test_retention_leaves_the_files_of_others_alone(scene):
    scene.send(traces(chat()))
    theirs = [scene.store / name for name in ("a.json", "traces/b", "traces/2027/01/c", "erased/d")]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    scene.age(31)
    assert scene.expire(30) == 1
    assert all(path.exists() for path in theirs)
