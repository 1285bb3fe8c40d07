"""What a sandbox has of its own, and that nothing which it spoils reaches the main process."""

import re

import pytest

from harness import check_guest, lab


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("name", ["descriptors", "failure_response"])
def test_files(name, cores):
    check_guest(f"sandbox_{name}.pas", cores=cores)


def test_spoiled_globals_stay_in_the_sandbox():
    errors = check_guest("sandbox_spoiled_globals.pas").errors
    assert re.search(r"an isolated handler was ended.*\n.*\n  \$FFFFFFFFC", errors)


def test_a_handler_that_is_stuck_in_the_kernel_is_ended_at_last():
    assert "it passed its time limit" in check_guest("sandbox_stuck_in_kernel.pas").errors


def test_a_wild_exception_ends_only_its_handler():
    assert "Exception: (unreadable)" in check_guest("sandbox_wild_exception.pas").errors


@pytest.mark.parametrize(
    ("how", "memory", "cause"), [("touch", "16M", "out of memory"), ("populate", "3G", "time limit")]
)
def test_a_mapping_is_bound_by_the_limits(how, memory, cause):
    assert check_guest("sandbox_greedy_mapping.pas", cores=2, memory=memory, arguments=[how]).errors.count(cause) == 2


def test_unsent_bytes_count_against_the_memory_limit():
    guest = check_guest("sandbox_backlog.pas")
    assert "its memory limit is 1024 KiB" in guest.errors
    assert int(guest.output.split()[0]) < 2 << 20


@pytest.mark.parametrize("cores", [1, 2])
def test_a_preempted_handler_keeps_its_avx_registers(cores):
    """Guests on the lab's KVM have no AVX."""
    check_guest("sandbox_avx.pas", "--accel", "tcg" if lab.is_inside() else "auto", cores=cores)
