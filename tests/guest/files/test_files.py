"""The file system: in memory, shared and embedded."""

import random
import re
import struct
import subprocess

import pytest

from harness import ROOT, build_image, check_guest, run_builder, run_guest


@pytest.mark.parametrize(("folder", "resize"), [("/tmp", "resize"), ("/share", "no")])
def test_random_calls_end_as_they_do_on_linux(folder, resize, tmp_path):
    for name in ("linux", "share"):
        (tmp_path / name).mkdir()
    source = ROOT / "tests" / "guest" / "files" / "programs" / "files_random.pas"
    subprocess.run(["fpc", f"-FE{tmp_path}", source], check=True, capture_output=True)
    linux = subprocess.check_output([tmp_path / source.stem, tmp_path / "linux", resize], text=True)
    guest = check_guest(source.name, "--debug", "-v", f"{tmp_path / 'share'}:/share", arguments=[folder, resize])
    assert guest.output.splitlines() == linux.splitlines()
    assert len(set(re.findall(r"= (-\d+)", linux))) >= 10


@pytest.mark.parametrize(("cores", "machine"), [(1, "microvm"), (2, "pc")])
def test_stock_units(cores, machine, tmp_path):
    flags = ["-v", f"{tmp_path}:/my data"]
    guest = check_guest("files_stock.pas", *flags, cores=cores, machine=machine, arguments=["/", "/my data"])
    assert guest.errors == ""
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("cores", [1, 2])
def test_devices_pipes_descriptors_and_a_full_file_system(cores):
    assert check_guest("files_special.pas", cores=cores, memory="16M").errors == "through the device\n"


def test_shared_and_embedded_folders(tmp_path):
    large = random.Random(1).randbytes(20 << 20)
    files = {
        "rw/greeting": b"hello",
        "ro/file": b"fixed",
        "ro/large": large,
        "inner/file": b"inner",
        'packed/sub/é "x".txt': b"accent",
        "packed/long": b"o" * 10000,
        "zone": b"TZif" + bytes(16) + struct.pack(">6i iB iBB", 0, 0, 0, 1, 1, 4, 0, 0, 9 * 3600, 0, 0) + b"JST\0",
    }
    links = {
        "rw/folder/inside": "../greeting",
        "rw/folder/up": "../..",
        "rw/absolute": "/ro/file",
        "rw/relative": "../ro/file",
        "rw/host": tmp_path / "ro/file",
        "rw/loop": "loop",
        "packed/link": tmp_path / 'packed/sub/é "x".txt',
    }
    for name in [*files, *links, "packed/empty/."]:
        (tmp_path / name.rpartition("/")[0]).mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    shares = [f"--volume={tmp_path}/{share}" for share in ("inner:/rw/inner", "rw:/rw", "ro:/ro:ro")]
    embeds = [
        f"--embed={tmp_path}/{embed}" for embed in ("packed:/packed", "ro/file:/etc/single", "zone:/etc/localtime")
    ]
    trace = ["-trace", "v9fs_fsync", "-D", str(tmp_path / "trace")]
    check_guest("files_host.pas", *shares, *embeds, memory="16M", qemu_arguments=trace)
    assert "v9fs_fsync" in (tmp_path / "trace").read_text()
    assert (tmp_path / "rw/large").read_bytes() == large
    assert (tmp_path / "rw/greeting").read_bytes() == b"a longer greeting"
    assert (tmp_path / "rw/greeting").stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize(
    ("embed", "message"),
    [("{0}", "expected FOLDER:GUEST"), ("{0}/missing:/x", "does not exist"), ("{0}:/x", "leads out of the folder")],
)
def test_a_bad_embed_is_explained(embed, message, tmp_path):
    (tmp_path / "link").symlink_to("..")
    result = run_builder(ROOT / "tests" / "guest" / "files" / "programs" / "files_host.pas", "--embed", embed.format(tmp_path))
    assert result.returncode != 0
    assert message in result.stderr


def test_a_share_in_the_place_of_a_file_is_explained(tmp_path):
    guest = run_guest("files_special.pas", "-v", f"{tmp_path}:/dev/null")
    assert guest.exit_code == 1
    assert guest.errors == "anoa: cannot make /dev/null: a file and a folder would have the same name\n"


@pytest.mark.parametrize(
    ("unit", "statement", "linked"),
    [
        ("SysUtils", "WriteLn(DateTimeToStr(Now))", False),
        ("Math", "Append(Output)", True),
        ("SysUtils", "FileExists('x')", True),
        ("SysUtils", "DiskFree(0)", True),
        ("Classes", "TFileStream.Create('x', fmCreate)", True),
        ("BaseUnix", "FpOpen(PChar('x'), 0, 0)", True),
        ("BaseUnix", "FpOpen(ParamStr(1), 0)", True),
        ("BaseUnix", "FpStat(ParamStr(1), PStat(nil)^)", True),
        ("Dos", "FExpand('x')", True),
        ("Dos", "FSearch('x', '/tmp')", True),
        ("Unix", "FSearch('x', '/tmp')", True),
    ],
)
def test_the_file_system_is_linked_when_it_is_used(unit, statement, linked, tmp_path):
    source = tmp_path / "user.pas"
    source.write_text(f"uses {unit}; begin {statement} end.")
    assert (b"KERNEL.FS.WALKS_" in build_image(source).symbols.read_bytes()) == linked
