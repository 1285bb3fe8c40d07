"""Which files the builder takes for a library, and what it says when there are none."""

import contextlib
import os
import random
import re
import subprocess
from pathlib import Path, PurePosixPath

import pytest

from anoa.build import bindings, elf, embed, missing
from anoa.build.compiler import CompileError
from anoa.build.missing import MissingError
from anoa.build.shared import Libraries
from anoa.errors import BuilderError
from anoa.tools import DEBIAN_COMPILER
from harness.clibraries import compile_c

SYSTEM = PurePosixPath("/usr/lib/x86_64-linux-gnu")


def opened(libraries, path):
    """The host's file that the guest gets by this name."""
    place = SYSTEM / path
    return libraries.files[libraries.links.get(place, place)]


@pytest.fixture
def libraries(tmp_path):
    return Libraries(tmp_path, [])


@pytest.mark.parametrize("name", ["pq", "libpq", "libpq.so", "libpq.so.5", str(SYSTEM / "libpq.so.5")])
def test_a_library_brings_what_the_loader_would_load(libraries, name):
    libraries.add(name)
    loaded = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", SYSTEM / "libpq.so.5"], text=True))
    always = ("libgcc_s.so.1", "libpthread.so.0", "libdl.so.2", "librt.so.1")
    expected = {*loaded, *(SYSTEM / name for name in ("libpq.so.5", *always))}
    assert sorted(map(os.path.realpath, libraries.files.values())) == sorted(map(os.path.realpath, expected))
    assert opened(libraries, "libpq.so") == opened(libraries, "libpq.so.5")


def test_the_newest_version_is_taken_unless_another_is_named(libraries, tmp_path):
    old, new = (compile_c(tmp_path / f"libown.so.{n}.0", "", f"-Wl,-soname,libown.so.{n}") for n in (9, 10))
    (tmp_path / "libown.so").write_text("INPUT(a linker script, as libm.so is)")
    assert libraries.add_linked(["own"])[0] == new == opened(libraries, "libown.so.10")
    pinned = Libraries(tmp_path, [])
    pinned.add(old.name)
    assert pinned.add_linked(["own"])[0] == old


def test_plug_ins_of_one_name_keep_their_paths(libraries, tmp_path):
    for folder in ("a", "b"):
        libraries.add(str(compile_c(tmp_path / folder / "plugin.so", "")))
    assert [opened(libraries, f"/{folder}/plugin.so").parent.name for folder in "ab"] == ["a", "b"]


def test_libraries_may_need_each_other(libraries, tmp_path):
    compile_c(tmp_path / "libone.so", "")
    compile_c(tmp_path / "libtwo.so", "", "-L.", "-lone")
    compile_c(tmp_path / "libone.so", "", "-L.", "-ltwo")
    libraries.add("one")
    assert opened(libraries, "libtwo.so") == tmp_path / "libtwo.so"


def test_what_is_missing_or_unfit_is_named(libraries, tmp_path):
    compile_c(tmp_path / "libgone.so", "")
    whole = compile_c(tmp_path / "libneedy.so", "", "-L.", "-lgone").read_bytes()
    (tmp_path / "libgone.so").unlink()
    (tmp_path / "libcut.so").write_bytes(whole[:2000])
    (tmp_path / "libarm.so").write_bytes(whole[:18] + b"\xb7" + whole[19:])
    (tmp_path / "libempty.so").touch()
    os.mkfifo(tmp_path / "libpipe.so")
    for name, message in {
        "needy": "libgone.so, which libneedy.so needs, is neither installed nor beside the program$",
        "(odd": r"lib\(odd.so is neither installed",
        "cut": "libcut.so is not a shared library for x86-64",
        "empty": "libempty.so is not a shared library for x86-64",
        "./libpipe.so": "libpipe.so is not a shared library for x86-64",
        "./libarm.so": "libarm.so is not a shared library for x86-64",
        "/no/libsuch.so": "/no/libsuch.so does not exist",
    }.items():
        with pytest.raises(MissingError, match=message):
            libraries.add(name)


def test_a_binding_that_may_go_unused_does_not_stop_the_build(libraries, monkeypatch, capfd):
    monkeypatch.setitem(bindings._OPTIONAL, "rare", "librare.so")
    libraries.add_opened({"rare"}, insists=lambda lack: False)
    assert "may not need it, but the library librare.so is neither" in capfd.readouterr().err
    with pytest.raises(MissingError):
        libraries.add_opened({"rare"}, insists=lambda lack: True)


@pytest.mark.parametrize(
    ("library", "package", "other"),
    [
        ("libcurl.so", "libcurl4t64", "libcurl4-doc"),
        ("libxml2.so.2", "libxml2", "libxml2-dev"),
        ("libcmark.so.0.30.2", "libcmark0.30.2", "libcmark1"),
    ],
)
def test_a_package_is_named_after_its_library(library, package, other):
    pattern = bindings.package_of_library(library)
    assert re.match(pattern, package)
    assert not re.match(pattern, other)


def test_a_missing_stock_unit_comes_with_the_package_that_has_it():
    units = Path("/").glob(f"{DEBIAN_COMPILER[1:]}/units/*/*/*.ppu")
    known = {str(path): package for path in units if (package := bindings.package_of_unit(path.stem))}
    for line in subprocess.check_output(["dpkg-query", "--search", *known], text=True).splitlines():
        assert line.startswith(known[line.split()[-1]]), line
    error = missing.explained(CompileError("Fatal: Can't find unit SQLite3Dyn used by SQLite3Conn", ()), (), ())
    assert str(error).endswith("SQLite3Dyn is not installed; add --setup, or run: sudo apt-get install fp-units-db")


def test_only_a_change_is_packed_again(tmp_path):
    file, packed = tmp_path / "file", []
    for content in ("one", "two", None):
        if content:
            file.write_text(content)
        embed.pack([embed.Entry(PurePosixPath("/file"), 0o100644, file)], tmp_path / "table.s", packed.append)
    assert len(packed) == 2


def test_libraries_that_no_image_can_hold_are_refused(tmp_path):
    with (tmp_path / "libhuge.so").open("wb") as file:
        file.truncate(embed.MAX_LIBRARY_BYTES + 1)
    with pytest.raises(BuilderError, match=r"more than 900 MiB; the largest is .*libhuge\.so"):
        embed.library_entries({SYSTEM / "libhuge.so": tmp_path / "libhuge.so"}, {})


def test_a_damaged_library_is_read_or_refused(tmp_path):
    whole = compile_c(tmp_path / "libown.so", "int one(void) { return 1; }", "-Wl,-soname,own,-rpath,x").read_bytes()
    generator, outcomes = random.Random(14), set()
    # The headers, the dynamic section, and the table of sections.
    places = [*range(640), *range(whole.index(b"\x0e" + bytes(7)) - 32, len(whole))]
    for _ in range(600):
        data = bytearray(whole)
        for place in generator.sample(places[:640], 2) + generator.sample(places, 20):
            data[place] = generator.choice([0, 255, generator.randrange(256)])
        (tmp_path / "damaged").write_bytes(data)
        outcomes.add(elf.dynamic_section(tmp_path / "damaged") is None)
        with contextlib.suppress(*elf.DAMAGE):
            elf.symbols(bytes(data))
    assert outcomes == {True, False}
