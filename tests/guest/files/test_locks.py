"""Record locks: within a guest, and against the host and other guests."""

import contextlib
import errno
import os
import re
import sqlite3
import subprocess
from pathlib import Path

import pytest

from anoa.settings import Volume
from anoa.vm.locks import HostLocks
from harness import boot, check_guest, run_guest


def test_record_locks_end_as_they_do_on_linux(tmp_path):
    source = Path(__file__).with_name("programs") / "files_locks_on_linux.pas"
    subprocess.run(["fpc", f"-FE{tmp_path}", source], check=True, capture_output=True)
    linux = subprocess.check_output([tmp_path / source.stem], cwd=tmp_path, text=True).splitlines()
    trace = ["-trace", "v9fs_fsync", "-D", str(tmp_path / "trace")]
    guest = check_guest("files_locks.pas", "--debug", f"-v{tmp_path}:/share", cores=2, net="none", qemu_arguments=trace)
    assert guest.output.splitlines() == [*linux * 2, "finished", "finished"]
    assert set(re.findall(r"= (\d+)", "\n".join(linux))) == {"0", "9", "11", "22", "75"}
    assert not re.search("cannot lock|not supported", guest.errors)
    stored = (tmp_path / "stored").stat()
    assert (stored.st_size, stored.st_mode & 0o777) == (77, 0o600)
    assert re.findall(r"datasync (\d)", (tmp_path / "trace").read_text()) == ["1", "0"]


def count_rows(path):
    with contextlib.closing(sqlite3.connect(path, timeout=0)) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        return database.execute("select count(*) from t").fetchone()[0]


def test_one_machine_at_a_time_has_a_database(tmp_path):
    path = tmp_path / "my é" / "app.db"
    path.parent.mkdir()
    program = ("files_sqlite.pas", f"-v{tmp_path}:/data")
    parameters = {"cores": 2, "arguments": ["/data/my é/app.db"]}

    def assert_guest_is_refused():
        guest = run_guest(*program, **parameters)
        assert guest.exit_code == 5
        assert guest.errors.startswith("anoa: /data/my é/app.db is locked by another guest or by a program on the host")

    with boot(*program, ports=[], **parameters) as guest:
        guest.wait_for_output("written")
        assert_guest_is_refused()
        with pytest.raises(sqlite3.OperationalError, match="database is locked"):
            count_rows(path)
        assert not re.search("cannot lock|not supported", guest.errors)
    # That guest was killed, with its rows still in the log.
    assert path.with_name("app.db-wal").stat().st_size > 0
    path.with_name("done").touch()
    with boot(*program, ports=[], **parameters) as guest:
        guest.wait_for_output("closed")
        assert count_rows(path) == 400
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("select * from t").fetchall()
        assert_guest_is_refused()


def test_the_host_locks_only_files_of_the_shares(tmp_path):
    for name in ("share/inner", "other"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("share/file", "other/file", "outside"):
        (tmp_path / name).touch()
    (tmp_path / "share/link").symlink_to(tmp_path / "outside")
    (tmp_path / "share/up").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "share/pipe")
    volumes = [Volume(f"{tmp_path}/other", "/data/inner", read_only=True), Volume(f"{tmp_path}/share", "/data")]

    def ask(locks, path):
        return locks.serve(path[-8:].ljust(8) + path)[0] - 128

    with contextlib.closing(HostLocks(volumes)) as one, contextlib.closing(HostLocks(volumes)) as other:
        assert [ask(locks, b"/data/file") for locks in (one, other)] == [0, errno.EAGAIN]
        assert one.serve(b"ata/file") == b""
        assert ask(other, b"/data/file") == 0
        assert [ask(locks, b"/data/inner/file") for locks in (one, other)] == [0, 0]
        for path in (b"../outside", b"link", b"up/outside", b"pipe", b"missing", b"a\0b", b"\xff", b""):
            assert ask(one, b"/data/" + path) not in (0, errno.EAGAIN), path
        assert ask(one, os.fsencode(tmp_path / "outside")) == errno.EINVAL
