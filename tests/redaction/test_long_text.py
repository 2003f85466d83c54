import random
import re

import pytest

from spanwarden.redaction import long_text


@pytest.mark.parametrize("pattern", [r"key=\w+", r"(?<!\w)\d+\b", r"'[^']*+(?:'|\Z)", r"ab$", r"^a|y(?= 1)"])
def test_searching_in_stretches_finds_what_one_search_does(monkeypatch, pattern):
    monkeypatch.setattr(long_text, "STRETCH", 16)
    monkeypatch.setattr(long_text, "_OVERLAP", 8)
    chance, compiled = random.Random(0), re.compile(pattern)

    def measured(found):
        return f"<{len(found[0])}>"

    for _ in range(300):
        text = "".join(chance.choices(["key=", "ab", " 12 ", "'", "\r\n", "y", "é" * 30], k=40))
        assert long_text.substitute(compiled, measured, text) == compiled.sub(measured, text)


@pytest.mark.parametrize("text", ["", "/", "a", "ab/c//defgh/", "/abcd/efgh/i/j/k", "abc/"])
def test_parts_are_the_same_in_stretches(monkeypatch, text):
    monkeypatch.setattr(long_text, "STRETCH", 3)
    assert long_text.map_parts(repr, text, "/") == "/".join(map(repr, text.split("/")))
