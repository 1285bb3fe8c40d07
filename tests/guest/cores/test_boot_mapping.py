"""The page tables that the kernel boots with."""

import re
import subprocess

import pytest

from anoa.build import elf
from anoa.vm import qemu
from harness import boot, build_image, lab


@pytest.mark.skipif(lab.is_inside(), reason="its processor has no hardware breakpoints for a nested guest")
def test_the_code_stays_executable_until_it_has_its_own_mapping(tmp_path):
    """A processor that remembers its translations hides a mistake here from most images, so the tables are read."""
    image = build_image("HelloWorld")
    symbols = elf.symbols(image.symbols.read_bytes())
    address = next(symbol.address for symbol in symbols if symbol.name.endswith("_$$_PROTECTIMAGE"))
    stub = ["-chardev", f"socket,id=gdb,path={qemu.escaped(tmp_path)}/gdb,server=on,wait=off", "-gdb", "chardev:gdb"]
    with boot("HelloWorld", qemu_arguments=["-S", *stub], ports=(), net="none") as guest:
        guest.guest.monitor.call("query-status")
        commands = ("target remote gdb", f"hbreak *{address}", "continue", "disconnect")
        gdb = ["gdb", "-batch", *(f"-ex={command}" for command in commands), image.symbols]
        subprocess.run(gdb, cwd=tmp_path, timeout=60, check=True)
        tables = guest.guest.monitor.human("info tlb")
    assert "X" not in re.search(r"^0{16}: 0{16} (\S+)", tables, re.MULTILINE)[1]
