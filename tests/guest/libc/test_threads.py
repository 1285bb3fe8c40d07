"""C's threads and Pascal's, and the ways in which a program with C ends."""

import subprocess

import pytest

from harness import run_guest
from harness.programs import beside_c_library


@pytest.fixture(scope="module")
def threads_program(tmp_path_factory):
    """Beside its library, and with what it prints on Linux."""
    folder = tmp_path_factory.mktemp("threads")
    source = beside_c_library("libc_threads.pas", "probe.c", folder)
    return source, subprocess.check_output(["linux/libc_threads"], cwd=folder, text=True)


@pytest.mark.parametrize("cores", [1, 2])
def test_threads_behave_as_on_linux(threads_program, cores):
    source, on_linux = threads_program
    guest = run_guest(source, cores=cores)
    assert (guest.exit_code, guest.output, guest.errors) == (0, on_linux, "")
    assert "FALSE" not in on_linux
    assert "own vectors: 12" in on_linux


@pytest.mark.parametrize(
    ("how", "code", "message"),
    [
        ("fault", 139, "access violation inside a C library"),
        ("abort", 134, "the program called abort"),
        ("overflow", 202, 'stack overflow\n  on core 0, in thread "C thread"'),
        ("pthread_exit", 255, "pthread_exit cannot end a thread that Pascal has started"),
    ],
)
def test_a_failure_in_c_ends_the_guest_and_is_named(how, code, message):
    guest = run_guest("libc_endings.pas", arguments=[how])
    assert (guest.exit_code, guest.output) == (code, "")
    assert message in guest.errors


def test_c_s_exit_flushes_its_streams():
    guest = run_guest("libc_endings.pas", arguments=["exit"])
    assert (guest.exit_code, guest.output) == (7, "half a line")


def test_malloc_gives_nil_when_a_small_guest_is_full():
    assert run_guest("libc_endings.pas", memory="8M", arguments=["greed"]).exit_code == 3


def test_mistakes_that_a_program_survives():
    guest = run_guest("libc_endings.pas", arguments=["mistakes"])
    assert (guest.exit_code, guest.output) == (0, "123 -1 TRUE\n")
    assert "clone (56) is not supported" in guest.errors
    assert guest.errors.count("--lib") == guest.errors.count("build with --lib libz.so.1") == 3
