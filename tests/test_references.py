import re

import pytest

from spanwarden.config import load_config
from spanwarden.forward.outcomes import CAUSES
from tests import references
from tests.support.tools import ROOT


@pytest.mark.parametrize("page", references.PAGES, ids=lambda page: page.name)
def test_reference_is_current(page):
    assert page.read_text(encoding="utf-8") == references.current(page), "run `make generated`"


def test_every_reason_for_a_refusal_is_documented():
    page = (ROOT / "docs" / "delivery.md").read_text(encoding="utf-8")
    assert [cause.reason for cause in CAUSES if f"`{cause.reason}`" not in page] == []


@pytest.mark.parametrize("name", ["configuration", "security"])
def test_examples_load(tmp_path, monkeypatch, name):
    monkeypatch.setenv("BACKEND_KEY", "key")
    page = (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")
    examples = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    assert examples
    for example in examples:
        (tmp_path / "example.yaml").write_text(example)
        assert load_config(tmp_path / "example.yaml") != load_config()
