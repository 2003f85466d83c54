"""A short seeded form of `make fuzz`, which needs no fuzzer."""

import pytest

from tests.fuzz.targets import TARGETS, mutations


@pytest.mark.parametrize("name", TARGETS)
def test_the_seeds_and_their_mutations_pass(name):
    check, seeds = TARGETS[name]
    inputs = list(seeds())
    for seed in inputs:
        for data in mutations(seed, 600 // len(inputs)):
            check(data)
