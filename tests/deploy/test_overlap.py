"""Two versions that could write the same files never run at once, unless --overlap says so."""

import contextlib
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from anoa.cli import values
from anoa.deploy import overlap
from anoa.settings import Settings
from anoa.vm import qemu
from harness import wait_until

NOTICE = "runs as --stop-first"


@pytest.fixture
def data(tmp_path):
    (tmp_path / "da,ta é" / "inner").mkdir(parents=True)
    return tmp_path / "da,ta é"


def settings(folder, volumes):
    return Settings(volumes=tuple(values.volume(f"{folder}/{volume}") for volume in volumes.split("|") if volume))


@pytest.mark.parametrize(
    ("old", "new", "is_hazard"),
    [
        ("da,ta é:/a", "da,ta é:/b", True),
        ("da,ta é:/a", "link:/a", True),
        ("link:/a", "other/../da,ta é:/a", True),
        ("da,ta é:/a", "link/inner:/a", True),
        ("link/inner:/a", "da,ta é:/a", True),
        ("other:/b|link:/a|link:/c:ro", "other:/b:ro|link:/a", True),
        ("da,ta é:/a", "da,ta é:/a:ro", False),
        ("da,ta é:/a:ro", "da,ta é:/a", False),
        ("da,ta é:/a", "da,ta é2:/a", False),
        ("da,ta é:/a|other:/b:ro", "da,ta é:/a:ro|other:/b", False),
        ("", "da,ta é:/a", False),
    ],
)
def test_which_folders_are_the_same(data, old, new, is_hazard):
    """A process that only has QEMU's arguments stands for the old guest."""
    for name in ("other", "da,ta é2"):
        data.with_name(name).mkdir()
    data.with_name("link").symlink_to(data)
    command = [sys.executable, "-c", "print(flush=True); input()", *qemu.volumes(settings(data.parent, old))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as guest:
        guest.stdout.readline()
        hazard = overlap.hazard(settings(data.parent, new), {"supervisor": os.getpid(), "pid": guest.pid})
        guest.communicate(b"\n")
    assert bool(hazard) == is_hazard


def stopped_first(site, old, new):
    return f"finished {old}" in site.log().partition(f"starting {new}")[0]


def test_the_old_version_stops_first_and_no_request_fails(site, data):
    assert NOTICE not in site.deploy(1, "-v", f"{data}:/data").stderr
    with site.under_load() as await_version:
        assert f"both versions can write {data}, so this deploy {NOTICE}" in site.deploy(2, "-v", f"{data}:/d").stderr
        assert stopped_first(site, 1, 2)
        failed = site.run(*site.words(3, "-v", f"{data}:/data", "-e", "FAULT=raises"))
        assert (failed.returncode, stopped_first(site, 2, 3), site.get()) == (1, True, "2")
        assert "Version 2 is serving" in failed.stderr
        assert NOTICE not in site.deploy(4, "-v", f"{data}:/data", "--overlap").stderr
        await_version(4)
    assert site.log().partition("starting 4")[0].count("finished 2") == 1


def test_a_folder_is_known_after_it_has_been_renamed(site, data):
    site.deploy(1, "-v", f"{data}:/data")
    moved = data.rename(data.with_name("moved"))
    assert NOTICE in site.deploy(2, "-v", f"{moved}/inner:/data").stderr


def test_a_version_that_is_still_draining_counts(site, data):
    site.deploy(1, "-v", f"{data}:/data")
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:
        stack.callback(site.signal, "finish")
        slow = pool.submit(site.get, "/slow")
        wait_until(lambda: "a slow request has begun" in site.log())
        assert NOTICE not in site.deploy(2).stderr
        with site.start(*site.words(3, "-v", f"{data}:/data")) as builder:
            assert NOTICE in builder.stderr.readline()
            site.signal("finish")
            assert (builder.wait(60), slow.result()) == (0, "1")
    assert stopped_first(site, 1, 3)


def test_a_version_that_is_down_counts(site, data):
    site.deploy(1, "-v", f"{data}:/data")
    site.signal("raise")
    os.kill(site.status()["pid"], signal.SIGKILL)
    wait_until(lambda: "did not restart" in site.log())
    site.shared = data
    assert NOTICE in site.deploy(2, "-v", f"{data}:/data").stderr
    assert site.get() == "2"


def test_watching_follows_the_same_rule(site, data):
    site.deploy(1, "-v", f"{data}:/data")
    with site.start("-w", *site.words(2, "-v", f"{data}:/data")[1:]) as builder:
        assert NOTICE in builder.stderr.readline()
        assert "version 2 is serving" in builder.stderr.readline()
    assert stopped_first(site, 1, 2)
