import random
import re

import pytest

from spanwarden.redaction import secrets
from spanwarden.redaction.sieve import Sieve

NAMES = """authorization Cookie api_key apiKey access-key secret_key privateKey subscription-key license_key
signing-key secret password passwd passphrase db_pwd id_token accessToken authtoken refreshToken sessiontoken
token credentials --token --db-password bearer"""
PREFIXES = """sk- pk_ rk- gsk_ xai- hf_ npm_ glpat- ghp_ github_pat_ xoxb- pplx- whsec_ AKIA ASIA AIza
eyJ ya29. SG. hvs. shpat_ shpss_ shpca_ dop_v1_ lsv2_ r8_ pcsk_ glsa_ glc_ lin_api_ ntn_ sbp_ dckr_pat_
pypi- tvly- nvapi- xapp- GOCSPX-"""
JOINTS = ["=", ": ", " ", " is ", '": "', "='", '\\":\\"', "', b'", "=>", " = '"]
VALUES = ["hunter22", "a=b; c=d", "A1B2C3D4E5F6G7H8", "x9" * 17 + ".y", "-----BEGIN PRIVATE KEY-----"]
ENDS = [" ", '"', "')", "\n", "é", "-", ""]


def test_overlapping_starts_and_a_changed_text_give_what_re_gives():
    sieve = Sieve("aaa|bbb", ["aaab?", "bbb+"], 0)
    text = "aaaab é aaabbbb"

    assert [found.span() for found in sieve.find(text)] == [(0, 3), (8, 12), (11, 15)]
    assert sieve.substitute(lambda _: "bb", text) == re.sub("bbb+", "bb", re.sub("aaab?", "bb", text))


def test_a_long_text_is_searched_to_its_end():
    sieve = Sieve("aaa|bbb", ["bbb+"], 0)
    filler = "x" * (1 << 20)

    assert [found.start() for found in sieve.find(filler + "bbb")] == [len(filler)]
    assert sieve.substitute(lambda _: "!", filler + "bbb") == filler + "!"
    assert sieve.find(filler) == []


@pytest.mark.parametrize("name", ["_token", "_named", "_pasted", "_said"])
def test_the_starts_of_the_secrets_patterns_leave_out_no_match(name):
    sieve = getattr(secrets, name)
    rng = random.Random(1)
    heads = [name + joint for name in NAMES.split() for joint in JOINTS] + PREFIXES.split() * 3
    pieces = [head + value + rng.choice(ENDS) for head in heads for value in VALUES]
    matches = 0
    for text in [piece + rng.choice(pieces) for piece in pieces]:
        expected = [found.span() for pattern in sieve.patterns for found in pattern.finditer(text)]

        assert [found.span() for found in sieve.find(text)] == expected, text
        matches += len(expected)
    assert matches > 50
