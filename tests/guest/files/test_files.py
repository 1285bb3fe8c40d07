"""The file system: in memory, shared and embedded."""

import random
import re
import struct
import subprocess

import pytest

from harness import ROOT, boot, check_guest, run_builder, run_guest

PROGRAMS = ROOT / "tests" / "guest" / "files" / "programs"


@pytest.mark.parametrize(("folder", "resize"), [("/tmp", "resize"), ("/share", "no")])
def test_random_calls_end_as_they_do_on_linux(folder, resize, tmp_path):
    for name in ("linux", "share"):
        (tmp_path / name).mkdir()
    source = PROGRAMS / "files_random.pas"
    subprocess.run(["fpc", f"-FE{tmp_path}", source], check=True, capture_output=True)
    linux = subprocess.check_output([tmp_path / source.stem, tmp_path / "linux", resize], text=True)
    guest = check_guest(source.name, "--debug", "-v", f"{tmp_path / 'share'}:/share", arguments=[folder, resize])
    assert guest.output.splitlines() == linux.splitlines()
    assert len(set(re.findall(r"= (-\d+)", linux))) >= 10


@pytest.mark.parametrize(("cores", "machine"), [(1, "microvm"), (2, "pc")])
@pytest.mark.parametrize("name", ["text", "streams", "ini", "finding", "writers", "lock_wait"])
def test_stock_units(name, cores, machine, tmp_path):
    flags = ["-v", f"{tmp_path}:/my data"]
    guest = check_guest(f"files_{name}.pas", *flags, cores=cores, machine=machine, arguments=["/", "/my data"])
    assert guest.errors == ""
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("name", ["devices", "pipes", "descriptors", "bad_addresses", "available", "full", "heap_full"])
def test_files_in_memory(name, cores):
    errors = "through the device\n" if name == "devices" else ""
    assert check_guest(f"files_{name}.pas", cores=cores, memory="16M").errors == errors


@pytest.fixture
def shares(tmp_path):
    """Fills the host's folders, and gives the flags that share them."""
    files = {
        "rw/greeting": b"hello",
        "ro/file": b"fixed",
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
    return [f"--volume={tmp_path}/{share}" for share in ("inner:/rw/inner", "rw:/rw", "ro:/ro:ro")]


@pytest.mark.parametrize("name", ["read_only", "borders"])
def test_a_share_keeps_its_limits(name, shares):
    check_guest(f"files_{name}.pas", *shares, memory="16M")


def test_a_shared_file_is_replaced_while_it_is_open(shares, tmp_path):
    check_guest("files_replaced.pas", *shares, memory="16M")
    assert (tmp_path / "rw/greeting").read_bytes() == b"a longer greeting"
    assert (tmp_path / "rw/greeting").stat().st_mode & 0o777 == 0o644


def test_a_shared_file_may_be_larger_than_memory(shares, tmp_path):
    large = random.Random(1).randbytes(20 << 20)
    (tmp_path / "ro/large").write_bytes(large)
    trace = ["-trace", "v9fs_fsync", "-D", str(tmp_path / "trace")]
    check_guest("files_large.pas", *shares, memory="16M", qemu_arguments=trace)
    assert "v9fs_fsync" in (tmp_path / "trace").read_text()
    assert (tmp_path / "rw/large").read_bytes() == large


def test_a_stock_program_maps_shared_files(tmp_path):
    (tmp_path / "large").write_bytes(b"x" * (20 << 20))
    (tmp_path / "log").write_text("one")
    with boot("files_mapped.pas", f"-v{tmp_path}:/share", memory="16M", ports=()) as guest:
        guest.wait_for_output("mapped")
        assert (tmp_path / "large").read_bytes().index(b"y") == 19 << 20
        (tmp_path / "log").write_text("one two")
        (tmp_path / "grown").touch()
        assert (guest.wait(), guest.output) == (0, "mapped\nfinished\n")
    assert (tmp_path / "log").read_text() == "One two"


def test_embedded_folders(shares, tmp_path):
    embeds = ["packed:/packed", "ro/file:/etc/single", "zone:/etc/localtime"]
    check_guest("files_embedded.pas", *shares, *(f"--embed={tmp_path}/{embed}" for embed in embeds), memory="16M")


@pytest.mark.parametrize(
    ("embed", "message"),
    [("{0}", "expected FOLDER:GUEST"), ("{0}/missing:/x", "does not exist"), ("{0}:/x", "leads out of the folder")],
)
def test_a_bad_embed_is_explained(embed, message, tmp_path):
    (tmp_path / "link").symlink_to("..")
    result = run_builder(PROGRAMS / "files_embedded.pas", "--embed", embed.format(tmp_path))
    assert result.returncode != 0
    assert message in result.stderr


def test_a_share_in_the_place_of_a_file_is_explained(tmp_path):
    guest = run_guest("files_devices.pas", "-v", f"{tmp_path}:/dev/null")
    assert guest.exit_code == 1
    assert guest.errors == "anoa: cannot make /dev/null: a file and a folder would have the same name\n"


@pytest.mark.parametrize(
    ("unit", "condition"),
    [
        ("Syscall", "Do_SysCall(syscall_nr_open, TSysParam(PChar('/dev/null')), 0, 0) = 3"),
        ("SysUtils", "FileExists('/dev/null') and (DiskFree(0) > 0)"),
        ("BaseUnix", "FpOpen(ParamStr(1), 0) = 3"),
        ("Dos", "FSearch('null', '/dev') = '/dev/null'"),
        ("Unix", "FSearch('null', '/dev') = '/dev/null'"),
    ],
)
def test_the_file_system_is_there_however_it_is_reached(unit, condition, tmp_path):
    source = tmp_path / "user.pas"
    source.write_text(f"uses {unit}; begin if {condition} then WriteLn('finished') end.")
    assert check_guest(source, arguments=["/dev/null"]).errors == ""


def test_an_embedded_file_takes_the_place_of_a_synthetic_one(tmp_path):
    (tmp_path / "hosts").write_text("finished\n")
    source = tmp_path / "user.pas"
    source.write_text("uses Sockets, SysUtils; begin Write(GetFileAsString('/etc/hosts')) end.")
    check_guest(source, f"--embed={tmp_path}/hosts:/etc/hosts")
