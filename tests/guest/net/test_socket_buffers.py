"""A bad pointer or length in a socket call gives an errno, and has no effect."""

import pytest

from harness import check_guest, run_native

PROGRAMS = [f"sockets_bad_{subject}.pas" for subject in ("streams", "datagrams", "addresses", "options")]


@pytest.mark.parametrize("flags", [[], ["--debug", "-c", 2]], ids=["one-core", "two-cores"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_in_a_guest(program, flags):
    check_guest(program, *flags)


@pytest.mark.parametrize("program", PROGRAMS)
def test_on_linux(program):
    assert run_native(program, "linux") == "finished\n"
