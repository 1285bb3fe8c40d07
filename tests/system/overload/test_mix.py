"""Good clients among bad ones, on every shape of guest. ci/conformance runs the same for ten minutes."""

import pytest

from harness.crowd import SHAPES, check_mix


@pytest.mark.parametrize(("cores", "memory", "isolated"), SHAPES)
def test_good_clients_get_an_answer_or_a_503_and_all_memory_comes_back(cores, memory, isolated):
    check_mix(cores, memory, isolated, seed=SHAPES.index((cores, memory, isolated)), seconds=3)
