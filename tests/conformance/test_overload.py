"""Ten minutes of the mix of good and bad clients, shared among all shapes of guest. SEED chooses another mix."""

import os

import pytest

from harness.crowd import SHAPES, check_mix

SECONDS = 600


@pytest.mark.parametrize(("cores", "memory", "isolated"), SHAPES)
def test_the_mix_for_ten_minutes(cores, memory, isolated):
    seed = f"{os.environ.get('SEED', 0)} {cores} {memory} {isolated}"
    crowd = check_mix(cores, memory, isolated, seed, seconds=SECONDS / len(SHAPES))
    answered, refused = (sum(n for (_, got), n in crowd.statuses.items() if got == status) for status in (200, 503))
    print(f"\n{seed}: {answered} answered, {refused} refused; the slowest probe took {crowd.slowest['probe']:.2f} s")
