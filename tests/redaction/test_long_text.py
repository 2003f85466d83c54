import random
import re

import pytest

from spanwarden.otlp.signals import LOGS, TRACES
from spanwarden.redaction import decisions, long_text
from spanwarden.redaction.policy import Policy
from spanwarden.redaction.redactor import Redactor
from tests.support.builders import log, logs, span, traces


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


TEXTS = [f"https://shop.example/{number}?" + "a=b&" * 500 for number in range(500)]


@pytest.mark.parametrize(
    ("signal", "message", "trust"),
    [
        (TRACES, traces(*[span("GET", {"url.full": text}) for text in TEXTS]), ()),
        (TRACES, traces(*[span("GET", error=text) for text in TEXTS]), ()),
        (TRACES, traces(span("GET", {"note": TEXTS})), ("*",)),
        (LOGS, logs(*map(log, TEXTS)), ()),
    ],
    ids=["attributes", "statuses", "one list", "bodies"],
)
def test_a_megabyte_of_short_values_lets_other_threads_run(monkeypatch, signal, message, trust):
    turns = []
    monkeypatch.setattr(decisions, "let_others_run", lambda: turns.append(1))
    redactor = Redactor(Policy(trust=trust))

    redactor.redact(redactor.index(signal, message.SerializeToString()), 0.0)

    assert len(turns) > 20
