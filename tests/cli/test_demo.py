import re

import pytest

from spanwarden.examples.conversations import EXAMPLES, SECRET
from tests.support.tools import spanwarden


@pytest.fixture(scope="module")
def demo():
    """One run, in an environment whose settings would each spoil it if they applied."""
    env = {
        "COLUMNS": "40",
        "OTEL_SDK_DISABLED": "true",
        "SPANWARDEN_PROFILE": "honeycomb",
        "SPANWARDEN_CONFIG": "absent.yaml",
    }
    return spanwarden("demo", env=env)


def test_it_succeeds_quietly(demo):
    assert (demo.returncode, demo.stderr) == (0, "")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_each_example_passes_the_naive_check_and_gets_its_verdicts(demo, example):
    assert re.search(rf"^  {example.name} +pass +{' +'.join(example.verdicts.values())}$", demo.stdout, re.M)


def test_content_shows_before_and_not_after(demo):
    before, after = (re.findall(rf"^    {word} +(.*)", demo.stdout, re.M) for word in ("before", "after"))
    assert len(before) == len(after) == 4
    assert all(SECRET in value for value in before)
    assert set(after) == {"(removed)", "[withheld]"}


def test_the_counters_are_shown(demo):
    assert 'spanwarden_violations_total{rule="UNKNOWN_AGENT"} 1' in demo.stdout


def test_it_fits_a_standard_terminal(demo):
    assert max(map(len, demo.stdout.splitlines())) <= 80
