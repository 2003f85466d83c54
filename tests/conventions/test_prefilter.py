import random
import re

import pytest

from spanwarden.conventions.prefilter import Prefilter
from spanwarden.conventions.runs import count_digits, is_joined_word, is_uuid, longest_number, longest_run

UUID = "0e414312-c852-4292-9f79-9825c687dd89"


def texts(pieces):
    rng = random.Random(1)
    return ["".join(rng.choices(pieces, k=rng.randrange(12))) for _ in range(3000)]


def test_a_prefilter_whose_patterns_fit_finds_just_what_they_match():
    patterns = ["gh[pou]_", "key", r"[0-9]:\w"]
    prefilter = Prefilter(patterns, re.IGNORECASE)
    expected = re.compile("|".join(patterns), re.IGNORECASE | re.ASCII)

    for text in texts(["gh", "p", "U_", "_", "K", "ey", "7", ":", "é", " "]):
        assert prefilter.may_match_text(text) == bool(expected.search(text)), text


def test_a_prefilter_with_too_many_patterns_misses_none():
    words = [f"{letter}word{letter * 3}" for letter in "abcdefghijklmnopqrst"]
    prefilter = Prefilter(words)

    assert all(prefilter.may_match_text(f"x {word} y") for word in words)
    assert not prefilter.may_match_text("none of them")


def test_runs_agree_with_patterns():
    for text in texts([*"0123456789-. _aZé٣:/=@"]):
        numbers = [re.sub("[-. ]", "", run) for run in re.findall("[0-9](?:[-. ]?[0-9])*", text)]

        assert is_joined_word(text) == bool(re.fullmatch(r"\w[\w.:/=-]*", text, re.ASCII))
        assert count_digits(text) == len(re.findall("[0-9]", text))
        assert longest_number(text) == max(map(len, numbers), default=0)
        assert longest_run(text) == max(map(len, re.findall("[A-Za-z0-9]+", text)), default=0)


@pytest.mark.parametrize(("text", "run"), [(f"/a/{UUID}/b", 8), (f"x{UUID}", 12), (f"{UUID}0", 13)])
def test_only_a_whole_uuid_has_its_last_group_left_out(text, run):
    assert longest_run(text) == run


def test_a_uuid_is_told_by_its_whole_shape():
    assert is_uuid(UUID) and is_uuid(UUID.upper())
    assert not any(map(is_uuid, [UUID[1:], UUID + "0", UUID.replace("e", "g"), UUID.replace("-", "_")]))
