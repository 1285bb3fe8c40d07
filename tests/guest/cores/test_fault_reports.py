"""What a guest says when it goes wrong."""

import re
from pathlib import Path

import pytest

from harness import check_guest, run_guest

HERE = Path(__file__).with_name("programs")

VIOLATION = (
    "unhandled exception: EAccessViolation: Access violation; "
    "if several cores change one list, string or object, see docs/cores.md"
)


def place_of(comment, name="core_reports.pas"):
    lines = (HERE / name).read_text().splitlines()
    (number,) = [index for index, line in enumerate(lines, 1) if line.endswith(f"// {comment}")]
    return f"{name}:{number}"


def frames_of(guest):
    return re.findall(r"^  \$[0-9A-F]{16} *(.*)$", guest.errors, re.MULTILINE)


def own_places(guest):
    return [frame.rpartition("/")[2] for frame in frames_of(guest) if "/core_" in frame]


@pytest.mark.parametrize(
    ("kind", "cores", "code", "message", "innermost"),
    [
        ("raise", 1, 217, "unhandled exception: Exception: first line anoa: second line", "Fail"),
        ("nil", 2, 217, VIOLATION, "Fail"),
        ("stock fault", 3, 217, VIOLATION, "Compare"),
        ("stock raise", 4, 217, "unhandled exception: EStringListError: List index (5) out of bounds", "TStringList"),
        ("panic", 2, 255, "panic: as asked, 42", "Fail"),
    ],
)
def test_failure_names_core_thread_and_way(kind, cores, code, message, innermost):
    guest = run_guest("core_reports.pas", cores=cores, arguments=[kind])
    assert (guest.exit_code, guest.output) == (code, "before")
    assert guest.errors.splitlines()[:2] == [f"anoa: {message}", f'  on core {cores - 1}, in thread "worker"']
    assert innermost.lower() in frames_of(guest)[0].lower()
    assert own_places(guest) == [place_of(kind), place_of("work")]


@pytest.mark.parametrize("cores", [1, 2, 3, 4])
@pytest.mark.parametrize(("kind", "comment"), [("overflow", "recursion"), ("huge frame", "huge frame")])
def test_stack_overflow(kind, comment, cores):
    guest = run_guest("core_reports.pas", cores=cores, arguments=[kind])
    assert guest.exit_code == 202
    assert guest.errors.splitlines()[:2] == ["anoa: stack overflow", f'  on core {cores - 1}, in thread "worker"']
    assert place_of(comment) in own_places(guest)[:2]


@pytest.mark.parametrize("cores", [1, 2])
def test_thread_that_never_yields_is_reported_once(cores):
    guest = run_guest("core_reports.pas", cores=cores, arguments=["hog"])
    assert guest.exit_code == 0
    assert "survived" in guest.output
    assert guest.errors.count("held its core for over a second") == 1
    assert f'on core {cores - 1}, in thread "worker"' in guest.errors
    assert own_places(guest)[-1] == place_of("work")


def test_run_time_errors_without_sysutils():
    guest = run_guest("core_bare.pas", arguments=["divide"])
    assert (guest.exit_code, guest.errors.splitlines()[0]) == (200, "anoa: run-time error 200")
    assert own_places(guest) == [place_of("divide", "core_bare.pas"), place_of("main", "core_bare.pas")]
    assert run_guest("core_bare.pas").exit_code == 99


@pytest.mark.parametrize(("kind", "message"), [("overrun", "written past its end"), ("twice", "was freed already")])
def test_debug_build_checks_the_heap(kind, message):
    guest = run_guest("core_heapchecks.pas", "--debug", arguments=[kind])
    assert guest.exit_code == 217
    assert message in guest.errors


def test_kernel_passes_its_own_range_and_overflow_checks():
    check_guest("core_heapchecks.pas", "--debug")
    for name in ("thread_sharing", "thread_gate", "thread_stacks"):
        check_guest(f"{name}.pas", "--debug", cores=2)
