import asyncio
import hashlib
import os
import threading
from itertools import count

import pytest

from spanwarden.vault import index
from spanwarden.vault.index import Index, Link
from spanwarden.vault.store import Folder
from tests.support.builders import traces
from tests.vault.support import Replica, Scene, chat, files, open_archive, settings


def link(number):
    return Link(*(hashlib.sha256(f"{part}{number}".encode()).hexdigest()[:32] for part in "kt"))


def targets(links):
    return {each.target for each in links}


@pytest.fixture(autouse=True)
def small_folders(monkeypatch):
    monkeypatch.setattr(index, "_FULL", (2, 1))
    monkeypatch.setattr(index, "_WRITES_BETWEEN_LOOKS", 2)


@pytest.fixture
def store(tmp_path):
    return open_archive(settings(tmp_path)).store


def filled(store, links):
    ours = Index(store)
    for first in (0, 1):
        ours.add(links[first::2])
    return ours


def test_links_move_down_two_levels_and_keep_their_age(store, tmp_path):
    links = list(map(link, range(200)))
    ours = filled(store, links)
    for path in files(tmp_path / "store"):
        os.utime(path, (0, 1000))
    ours.compact()
    assert {len(path.parent.name.rstrip("-")) for path in files(tmp_path / "store")} == {1, 2}
    assert sorted(each[:2] for each in ours.links()) == sorted(each[:2] for each in links)
    assert {each.written for each in ours.links()} == {1000}
    assert all(targets(ours.find({each.key})) == {each.target} for each in links)


def test_dropping_links_leaves_the_others_at_every_level(store):
    links = list(map(link, range(200)))
    ours = filled(store, links[:150])
    ours.compact()
    ours.add(links[150:])
    keys = {each.key for each in links[::2]}
    ours.drop(lambda each: each.key in keys, keys)
    assert targets(ours.links()) == targets(links[1::2])


@pytest.mark.parametrize("method", ["find", "read_all"])
def test_a_search_misses_nothing_whenever_another_replica_moves_the_links(tmp_path, monkeypatch, method):
    links, real = [Link("a" + link(n).key[1:], link(n).target) for n in range(4)], getattr(Folder, method)
    monkeypatch.setattr(index, "_DIGITS", "a")
    for moment in range(4):
        store, calls = open_archive(settings(tmp_path, path=str(tmp_path / str(moment)))).store, count()
        other = filled(store, links)

        def interrupted(*arguments, moment=moment, calls=calls, other=other):
            if next(calls) == moment:
                other.compact()
            return real(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Folder, method, interrupted)
            assert targets(Index(store).find({each.key for each in links})) == targets(links)


def test_searches_miss_nothing_while_replicas_write_and_move_at_once(store):
    known, missed = [link("first")], []
    Index(store).add(known)

    def replica(name):
        ours = Index(store)
        for number in range(8):
            ours.add([link(f"{name}{number}")])
            known.append(link(f"{name}{number}"))
            ours.compact()
            wanted = known.copy()
            missed.extend(targets(wanted) - targets(ours.find({each.key for each in wanted})))

    threads = [threading.Thread(target=replica, args=[name]) for name in "abc"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(known), missed) == (25, [])


def test_a_damaged_object_is_not_moved_so_the_damage_stays_known(store, tmp_path):
    ours = filled(store, list(map(link, range(4))))
    path, data = files(tmp_path / "store").popitem()
    path.write_bytes(b"\0" + data[1:-1] + bytes([data[-1] ^ 1]))
    ours.compact()
    other = Index(store)
    assert len(list(other.links())) == 4
    assert other.damaged == {f"index/--/{path.name}"}


def test_a_server_moves_links_down_by_itself(tmp_path):
    scene = Scene(tmp_path)

    async def run():
        async with Replica(scene.section, tmp_path / "a") as replica, asyncio.timeout(20):
            for trace in (1, 2):
                await replica.send(traces(chat(attributes={"user.id": "dana"}, trace=trace)))
                await replica.drained()
            while any((scene.store / "index" / "--").iterdir()):
                await asyncio.sleep(0.01)

    asyncio.run(run())
    assert scene.erase(user="dana") == (2, 2)
