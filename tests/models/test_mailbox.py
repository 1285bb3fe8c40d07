"""Checks every interleaving of the mailbox and the sleep handshake, with spin."""

import shutil
import subprocess
from pathlib import Path

import pytest


def verify(folder, *defines):
    shutil.copy(Path(__file__).with_name("mailbox.pml"), folder)
    for command in (["spin", *defines, "-a", "mailbox.pml"], ["gcc", "-O1", "-w", "-DSAFETY", "-o", "pan", "pan.c"]):
        subprocess.run(command, cwd=folder, check=True)
    return subprocess.run(["./pan", "-m100000"], cwd=folder, check=True, capture_output=True, text=True).stdout


def test_no_message_or_wake_up_is_lost(tmp_path):
    report = verify(tmp_path)
    assert "errors: 0" in report
    assert "Search not completed" not in report
    assert "depth too small" not in report


@pytest.mark.parametrize("removed", ["-DNO_SLEEPER_BARRIER", "-DNO_WAKER_BARRIER"])
def test_each_barrier_is_needed(tmp_path, removed):
    assert "pan:1: invalid end state" in verify(tmp_path, removed)
