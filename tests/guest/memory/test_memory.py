"""Address spaces: mappings, protections, pages on first touch, and copy-on-write."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import check_guest


@pytest.fixture(scope="module")
def on_linux(tmp_path_factory):
    folder = tmp_path_factory.mktemp("linux")
    source = Path(__file__).with_name("programs") / "memory_random_on_linux.pas"
    subprocess.run(["fpc", f"-FE{folder}", source], check=True, capture_output=True)
    return folder / source.stem


@pytest.fixture(scope="module")
def linux(on_linux):
    return subprocess.check_output([on_linux], text=True).splitlines()


@pytest.mark.parametrize(("arguments", "times", "cores"), [([], 1, 1), ([], 1, 2), (["isolated"], 2, 2)])
def test_random_calls_end_as_they_do_on_linux(linux, arguments, times, cores):
    guest = check_guest("memory_random.pas", "--debug", cores=cores, net="none", arguments=arguments)
    assert guest.output.splitlines()[:-1] == linux * times
    assert set(re.findall(r"= (-\d+|fault)", "\n".join(linux))) == {"-12", "-14", "-17", "-22", "fault"}


@pytest.mark.parametrize("cores", [1, 2])
def test_mappings_of_files(on_linux, cores, tmp_path):
    linux = subprocess.check_output([on_linux, "files"], cwd=tmp_path, text=True).splitlines()
    library = on_linux.with_name("library")
    code = b"\xb8\x2a\0\0\0\xc3"
    library.write_bytes(b"".join(b"\x7fELF".ljust(16) + bytes([n % 256]) * 16 + code.ljust(4064) for n in range(1024)))
    share = tmp_path / "share"
    share.mkdir()
    flags = ["--debug", f"--embed={library}:/library", f"-v{share}:/share"]
    guest = check_guest("memory_files.pas", *flags, cores=cores, net="none")
    assert guest.output.splitlines() == [*linux * 3, "finished", *linux, "finished"]
    assert set(re.findall(r"= (-\d+|fault)", "\n".join(linux))) == {"-12", "-13", "-14", "-22", "fault"}
    assert (share / "mapped").read_bytes() == (tmp_path / "mapped").read_bytes()
    assert (share / "counter").read_bytes() == b"\5"


def test_the_c_heap(tmp_path):
    assert "not supported" not in check_guest("memory_malloc.pas", f"-v{tmp_path}:/share", memory="32M", cores=2).errors
    assert (tmp_path / "left").read_bytes() == b"kep"


@pytest.mark.parametrize("name", ["reservation", "code", "kernel", "many", "copies", "addresses"])
def test_on_one_core(name):
    check_guest(f"memory_{name}.pas", "--debug", memory="16M")


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("name", ["exhaustion", "snapshot"])
def test_on_one_core_and_two(name, cores):
    check_guest(f"memory_{name}.pas", memory="16M", cores=cores)


@pytest.mark.parametrize(("name", "cores"), [("shootdown", 2), ("races", 4)])
def test_on_several_cores(name, cores):
    check_guest(f"memory_{name}.pas", cores=cores)


@pytest.mark.parametrize("access", ["read", "write"])
def test_an_idle_sandbox_gives_its_pages_back(access):
    check_guest("memory_idle_sandbox.pas", arguments=[access])


def test_a_stack_fault_never_interrupts_an_ipi_call():
    check_guest("memory_ipi_depth.pas", cores=2, memory="40M")
