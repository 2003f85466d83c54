"""A vault of version 1 takes packs beside its old objects, and both are read, erased and expired together."""

import json
import time
from pathlib import Path

import pytest

from spanwarden.vault.keys import add_key
from tests.support.builders import trace_id, traces
from tests.upgrade.record import ERASED, HELD, QUARANTINED, SPOOLED, prompt
from tests.upgrade.test_released_data import unpack
from tests.vault.support import Scene, chat, drain, files, messages

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.gz"))
NEW = 9


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_old_and_new_content_live_in_one_vault(archive, tmp_path):
    def values(trace, at="operator"):
        return [each.value for each in scene.contents(at).of_trace(trace_id(trace))]

    def version():
        return json.loads((scene.store / "vault.json").read_text())["version"]

    encrypted = "key_file" in unpack(archive, tmp_path)
    scene = Scene(tmp_path, **({} if encrypted else {"encryption": "none"}))
    (tmp_path / "a").mkdir()
    (tmp_path / "data" / "vault.db").rename(tmp_path / "a" / "vault.db")
    assert (values(SPOOLED), values(HELD, "a"), version()) == ([prompt(SPOOLED)], [prompt(HELD)], 1)

    drain(scene.section, tmp_path / "a")
    again = chat("new", {"user.id": f"user{SPOOLED}"}, trace=NEW)
    scene.send(traces(again, *(chat("late", trace=trace) for trace in (SPOOLED, ERASED, QUARANTINED))))
    if encrypted:
        add_key(tmp_path / "key")
        assert scene.contents().rekey(time.time()) == scene.stored() == 4
    assert version() == 2
    assert sorted(values(QUARANTINED)) == sorted([prompt(QUARANTINED), messages("late")])
    assert (values(ERASED), values(HELD)) == ([], [prompt(HELD)])

    assert scene.erase(user=f"user{SPOOLED}") == (2, 3)
    assert scene.erase(conversation=f"c{HELD}") == (1, 1)
    assert [len(values(trace)) for trace in (SPOOLED, NEW, HELD, QUARANTINED)] == [0, 0, 0, 2]

    assert [scene.expire(30, days_later=36500) for _ in range(2)] == [2, 0]
    assert {path.name for path in files(scene.store)} == {"vault.json", "erasures.json"}
