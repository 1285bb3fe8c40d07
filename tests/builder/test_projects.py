"""Code that people already have: Lazarus projects and packages, defines, paths after `in`, and cycles of units."""

import contextlib
import random
import struct
import subprocess
from pathlib import Path

import pytest

from anoa.build import Program, build
from anoa.build.compilation import with_needed_defines
from anoa.build.compiler import CompileError
from anoa.build.program import Package
from anoa.build.project import main_file, read_project
from anoa.cli import options
from anoa.errors import BuilderError
from anoa.paths import find_program, library_folders
from harness import run_builder
from harness.mutation import mutate

PROJECT = r"""<?xml version="1.0" encoding="UTF-8"?>
<CONFIG>
  <ProjectOptions>
    <Version Value="12"/>
    <PathDelim Value="\"/>
    <BuildModes>
      <Item Name="Everyday" Default="True"/>
      <Item Name="Other"><CompilerOptions><Other><CustomOptions Value="-dWRONG"/></Other></CompilerOptions></Item>
      <SharedMatrixOptions Count="2">
        <Item1 Modes="Other,Everyday" Value="-dSHARED"/>
        <Item2 Modes="Other" Value="-dWRONG"/>
      </SharedMatrixOptions>
    </BuildModes>
    <RequiredPackages>
      <Item><PackageName Value="FCL"/></Item>
      <Item><PackageName Value="Prices"/></Item>
    </RequiredPackages>
    <Units><Unit><Filename Value="SRC\shop.lpr"/></Unit></Units>
  </ProjectOptions>
  <CompilerOptions>
    <Version Value="11"/>
    <SearchPaths>
      <IncludeFiles Value="$(ProjOutDir);$(ProjPath)\Include"/>
      <OtherUnitFiles Value="..\Común Units\$(TargetCPU)-$(TargetOS);gone"/>
    </SearchPaths>
    <Parsing><SyntaxOptions><SyntaxMode Value="Delphi"/></SyntaxOptions></Parsing>
    <Other><CustomOptions Value="-dOWN -O4
-dANOA_DEBUG -k-s"/></Other>
  </CompilerOptions>
</CONFIG>
"""
PACKAGE = """<CONFIG><Package Version="4">
  <CompilerOptions><Other><CustomOptions Value="-dPACKAGED"/></Other></CompilerOptions>
  <RequiredPkgs Count="1"><Item1><PackageName Value="LCL"/></Item1></RequiredPkgs>
  <UsageOptions><CustomOptions Value="-dINHERITED"/></UsageOptions>
</Package></CONFIG>
"""
OLD_PROJECT = """<?xml version="1.0"?><CONFIG>
  <ProjectOptions><General><MainUnit Value="1"/></General>
    <Units Count="2"><Unit0><Filename Value="cart.pas"/></Unit0><Unit1><Filename Value="old.dpr"/></Unit1></Units>
  </ProjectOptions>
  <CompilerOptions><Version Value="5"/><CodeGeneration><Checks><RangeChecks Value="True"/></Checks></CodeGeneration>
  </CompilerOptions></CONFIG>
"""
SHOP = """uses Cart, price, Near in '..\\near\\Near.pas', Far in 'OTHER/far.pas', Anoa.Cores;
{$R *.res}
begin WriteLn(Contents, ' ', Total, ' ', NearText, ' ', FarText, ' ', {$include text.inc}, ' ', CoreCount) end."""
SETTINGS = """'settings:' {$ifdef FPC_DELPHI} + 'delphi,' {$endif} {$ifdef OWN} + 'own,' {$endif}
{$ifdef SHARED} + 'shared,' {$endif} {$ifdef PACKAGED} + 'packaged,' {$endif} {$ifdef INHERITED} + 'inherited,' {$endif}
{$ifdef WRONG} + 'wrong,' {$endif} {$ifdef FLAG} + 'flag,' {$endif}"""
# Only the implementation says `inline`, which changes the interface after Second has been compiled against it.
FIRST = """unit First; interface
type TPlain = class procedure Idle; end; generic TBox<T> = class procedure Show(const Text: string = '%s'); end;
implementation uses Second;
procedure TPlain.Idle; inline; begin end;
procedure TBox.Show(const Text: string); begin WriteLn(Text) end; end."""
SECOND = """unit Second; interface uses First; type TItem = class end; TItemBox = specialize TBox<TItem>;
implementation end."""


def unit(name, constant, value):
    return f"unit {name}; interface const {constant} = {value}; implementation end."


def image_of(*words):
    return build(options.program_of(options.parse(list(map(str, words)))))


@pytest.fixture
def shop(write):
    write("shop/src/Shop.lpr", SHOP)
    write("shop/include/text.inc", "'included'")
    write("común units/x86_64-linux/cart.pas", unit("Cart", "Contents", SETTINGS))
    write("shop/vendor/prices/prices.lpk", PACKAGE)
    write("shop/vendor/prices/Price.pas", unit("Price", "Total", SETTINGS))
    write("shop/near/Near.pas", unit("Near", "NearText", "{$include near.inc}"))
    write("shop/near/near.inc", "'near'")
    write("shop/src/other/far.pas", unit("Far", "FarText", "'far'"))
    return write("shop/Store.lpi", PROJECT)


def test_a_project_and_its_package_have_their_own_settings(shop, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    result = run_builder("-r", shop.parent, "-d", "FLAG")
    expected = "settings:delphi,own,shared,inherited,flag, settings:packaged,inherited,flag, near far included 1\n"
    assert (result.stdout, result.stderr) == (expected, "")
    assert sorted(tmp_path.rglob("*")) == before
    assert set(image_of(shop, "-d", "FLAG").sources) == {path for path in before if path.is_file()}


def test_a_missing_package_is_named(shop, tmp_path):
    (tmp_path / "shop/vendor/prices").rename(tmp_path / "prices")
    message = run_builder(shop).stderr
    assert "Can't find unit price" in message
    assert (
        "Store.lpi requires the package Prices, which was not found; name the folder of Prices.lpk with -I" in message
    )
    assert "Store.lpi searches gone, but there is no such folder" in message
    found = read_project(shop, [tmp_path])
    assert found.project_files == (shop, tmp_path / "prices/prices.lpk")
    assert tmp_path / "prices" not in read_project(shop, [tmp_path / "prices"]).include_folders
    assert any("requires the package LCL, which is for programs with windows" in note for note in found.notes)


def test_a_project_is_found_by_its_folder_name_or_main_file(write, tmp_path):
    source, project = write("old/old.dpr", "begin end."), write("old/OLD.lpi", OLD_PROJECT)
    assert {find_program(str(name)) for name in (source, project, source.parent, tmp_path / "old/OLD")} == {project}
    assert main_file(project) == source
    assert read_project(project).options == ("-Sh-", "-Mobjfpc", "-Cr")


def test_a_project_from_new_builds_as_its_program_does(tmp_path):
    assert run_builder("--new", tmp_path / "Shop").returncode == 0
    project = tmp_path / "Shop/Shop.lpi"
    assert str(library_folders()[0]) in project.read_text()
    assert read_project(project) == Program(project.with_suffix(".pas"), project_files=(project,))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_a_project_may_be_saved_on_windows(shop, encoding):
    expected = read_project(shop)
    shop.write_bytes(PROJECT.replace("UTF-8", encoding.removesuffix("-sig")).replace("\n", "\r\n").encode(encoding))
    assert read_project(shop) == expected


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("</Units>", "", "not well-formed XML: mismatched tag: line 19"),
        ("ProjectOptions", "Package", "no Lazarus project"),
        ("shop.lpr", "stop.lpr", "stop.lpr does not exist"),
        (r"SRC\shop.lpr", "near/near.pas", "Near.pas is a unit or a library"),
        ("Filename", "Name", "names no main file"),
        ('"Delphi"', '"Oberon"', "no syntax mode 'oberon'"),
        ("-O4", "&quot;", "a quote is not closed"),
        ("<CONFIG>", "<CONFIG>" + " " * (16 << 20), "larger than 16 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_project_is_explained_and_watched(shop, old, new, cause):
    shop.write_text(PROJECT.replace(old, new))
    with pytest.raises(CompileError, match=cause) as failure:
        read_project(shop)
    assert shop in failure.value.sources


def test_a_damaged_project_never_gives_another_error(shop):
    generator = random.Random(14)
    for _ in range(300):
        shop.write_bytes(mutate(generator, [text.encode() for text in (PROJECT, PROJECT, OLD_PROJECT, PACKAGE)]))
        with contextlib.suppress(BuilderError):
            assert read_project(shop).source.is_file()


def test_defines_reach_the_user_s_units(write):
    write("level.pas", "{$macro on}" + unit("Level", "Text", "{$if DEPTH > 2} 'deep ' + WORDS {$else} '' {$endif}"))
    program = write("p.pas", "uses Level, cmem, Anoa.Cores; begin WriteLn(Text, CoreCount) end.")
    first = image_of(program, "-d", "DEPTH=3", "-dWORDS:='water'").path.read_bytes()
    assert b"deep water" in first
    assert b"deep snow" in image_of(program, "-d", "DEPTH=3", "-dWORDS:='snow'").path.read_bytes()


@pytest.mark.parametrize("define", ["", "1A", "A B", "A;B", "A=x\ny", "A=" + "x" * 256])
def test_a_bad_define_is_refused(define):
    with pytest.raises(BuilderError, match="--define"):
        options.parse(["p.pas", "-d", define])


def test_a_path_after_in_follows_its_condition_and_its_edits(write):
    for system in ("windows", "linux", "other"):
        write(f"{system}/port.pas", unit("Port", "Text", f"'{system} port'"))
    text = "uses {$ifdef WINDOWS} Port in '../windows/port.pas' {$else} Port in '../%s/port.pas' {$endif};"
    for system in ("linux", "other"):
        program = write("app/p.dpr", text % system + "begin WriteLn(Text) end.")
        assert f"{system} port".encode() in image_of(program).path.read_bytes()


def test_a_cycle_of_units_builds_again_and_again(write, tmp_path):
    write("second.pas", SECOND)
    write("first.pas", FIRST % "")
    # Sockets calls for optional units, and so for a second pass.
    program = write("p.pas", "uses Second, Sockets; begin TItemBox.Create.Show end.")
    (tmp_path / "native").mkdir()
    command = ["fpc", "-Mobjfpc", "-Sh", "-Cn", "-FEnative", program]
    runs = [subprocess.run(command, cwd=tmp_path, capture_output=True, check=False) for _ in range(2)]
    assert [run.returncode for run in runs] == [0, 1], "the compiler alone no longer fails on this cycle"
    for text in ("first text", "other text"):
        write("first.pas", FIRST % text)
        assert text.encode() in image_of(program).path.read_bytes()


def test_mormot_gets_the_defines_that_it_needs():
    program = Program(Path("p.pas"), packages=(Package(()),))
    assert with_needed_defines(program, {"cart"}) == program
    found = with_needed_defines(program, {"mormot.core.os", "mormot.net.sock"})
    assert found.options == found.packages[0].options == ("-dNOPATCHRTL", "-dUSEPOLL")


def test_an_object_path_counts_from_the_program_s_folder(write):
    source = write("objects/own.s", '.data\n.globl own\nown: .asciz "own object"\n')
    subprocess.run(["as", source, "-o", source.with_suffix(".o")], check=True)
    text = "{$objectpath ../objects} {$link own.o} var own: Char; cvar; external; begin WriteLn(PChar(@own)) end."
    assert b"own object" in image_of(write("app/p.pas", text)).path.read_bytes()


def test_resources_are_in_the_image(write):
    def entry(kind, name, data):
        return struct.pack("<II4H16x", len(data), 32, 0xFFFF, kind, 0xFFFF, name) + data

    write("data/Extra.res", entry(0, 0, b"") + entry(10, 7, b"resource"))
    text = """{$R *.res} {$R data/Extra.res} uses Classes;
    begin with TResourceStream.CreateFromID(HInstance, 7, RT_RCDATA) do WriteLn(Size) end."""
    assert run_builder("-r", write("p.lpr", text)).stdout == "8\n"
