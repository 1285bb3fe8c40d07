"""Cores, threads, memory and the run-time library, inside a guest."""

import collections
import time

import pytest

from harness import check_guest, run_guest

ALL_COUNTS = pytest.mark.parametrize("cores", [1, 2, 3, 4])


@ALL_COUNTS
@pytest.mark.parametrize(
    "name",
    [
        "task_placement",
        "channel_order",
        "thread_sharing",
        "thread_gate",
        "float_state",
        "heap_travel",
        "heap_exhaustion",
        "heap_busy_cores",
    ],
)
def test_on_each_count_of_cores(name, cores):
    check_guest(f"{name}.pas", cores=cores, memory="64M", arguments=[cores])


@pytest.mark.parametrize(
    "name", ["task_calls", "task_pools", "thread_stacks", "fault_exceptions", "fault_buffers", "wild_arguments"]
)
@pytest.mark.parametrize("cores", [1, 3])
def test_on_the_same_core_and_on_others(name, cores):
    check_guest(f"{name}.pas", cores=cores, memory="64M")


@pytest.mark.parametrize(
    "name",
    ["channel_bounds", "heap_allocmem", "anonymous_mapping", "high_devices", "runtime_text", "runtime_libraries"],
)
def test_where_the_count_of_cores_cannot_matter(name):
    check_guest(f"{name}.pas", cores=2, memory="64M")


@pytest.mark.parametrize("flags", [[], ["--debug"]], ids=["plain", "debug"])
def test_the_heap_refuses_bad_pointers(flags):
    check_guest("heap_bad_pointers.pas", *flags, cores=2, memory="64M")


@pytest.mark.parametrize("name", ["task_placement", "task_calls", "task_pools"])
def test_64_cores(name):
    check_guest(f"{name}.pas", cores=64, arguments=[64])


def test_cores_are_found_on_the_pc_machine():
    check_guest("task_placement.pas", cores=3, machine="pc", arguments=[3])


def test_cores_are_found_without_acpi():
    check_guest("task_placement.pas", cores=3, arguments=[3], qemu_arguments=["-machine", "acpi=off"])


@pytest.mark.parametrize(
    ("what", "cores", "memory"),
    [
        ("threads", 1, "256M"),
        ("threads", 4, "256M"),
        ("spawns", 3, "128M"),
        ("gigabytes", 4, "5G"),
        ("too many", 1, "32M"),
        ("too many", 2, "32M"),
    ],
)
def test_scale(what, cores, memory):
    check_guest("core_scale.pas", cores=cores, memory=memory, arguments=[what], timeout=300)


@ALL_COUNTS
def test_lines_of_different_cores_do_not_mix(cores):
    guest = run_guest("core_lines.pas", cores=cores)
    lines = collections.defaultdict(list)
    for line in guest.output.splitlines():
        lines[line[0]].append(line)
    assert lines == {letter: [letter * (2 + 60 * n) for n in range(1, 101)] for letter in "abcd"[:cores]}


def test_random_numbers_are_fresh():
    values = []
    for cores, flags in [(1, []), (2, []), (3, ["-cpu", "qemu64"]), (4, ["-cpu", "qemu64"])]:
        *randoms, _ = check_guest("runtime_random.pas", cores=cores, qemu_arguments=flags).output.splitlines()
        values += [value for line in randoms for value in line.split()[1:]]
    assert len(set(values)) == 4 * 2 * 3


@pytest.mark.parametrize(("cores", "flags"), [(1, []), (4, ["-cpu", "qemu64"])])
def test_clocks(cores, flags):
    began = time.time()
    guest = check_guest("runtime_clocks.pas", cores=cores, qemu_arguments=flags)
    assert began - 2 <= int(guest.output.split()[1]) <= time.time() + 1


def test_an_unknown_call_is_reported_once():
    assert check_guest("runtime_unknown_call.pas").errors == "anoa: the system call fork (57) is not supported\n"


@pytest.mark.parametrize("cores", [1, 4])
def test_cores_example(cores):
    guest = run_guest("Cores", cores=cores)
    *counts, total = guest.output.splitlines()
    assert (guest.exit_code, total) == (0, "17984 primes below 200000")
    assert [line.split()[:2] for line in counts] == [["core", str(core)] for core in range(cores)]
