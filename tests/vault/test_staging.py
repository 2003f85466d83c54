import pytest

from tests.support.builders import traces
from tests.vault.support import INPUT_REF, chat, drain, messages, open_contents, outage, send, settings


@pytest.mark.parametrize("damage", [b"\xff", b"-"])
def test_a_staged_object_with_a_damaged_name_blocks_no_other(tmp_path, damage):
    section, data = settings(tmp_path), tmp_path / "data"
    with outage(tmp_path / "store"):
        first, second = send(section, data, *(traces(chat(str(n), trace=n)) for n in (1, 2)))
    name = first[INPUT_REF].partition("/store/")[2].rpartition("/")[0].encode()
    file = data / "vault.db"
    file.write_bytes(file.read_bytes().replace(name, name.replace(b"/", damage), 1))
    drain(section, data)
    assert open_contents(section, tmp_path).get(second[INPUT_REF]).value == messages("2")
