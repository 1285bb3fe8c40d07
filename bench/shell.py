"""Runs the benchmark's tools, and knows where its files are."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "bench" / "programs"
PEERS = ROOT / "bench" / "peers"
WORK = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "anoa-bench"
BUILDER = (sys.executable, ROOT / "builder.py")

Word = str | int | Path


class Failure(Exception):
    """Something went wrong in a run, which therefore gives no figure."""


def run(*command: Word, timeout: float = 600, folder: Path | None = None) -> str:
    """Returns what the command printed."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=timeout, cwd=folder
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"{shlex.join(words)} did not end within {timeout:.0f} s") from None
    if done.returncode != 0:
        raise Failure(f"{shlex.join(words)} failed: {(done.stdout + done.stderr).strip()[-400:]}")
    return done.stdout


def is_installed(package: str) -> bool:
    query = subprocess.run(["dpkg-query", "-Wf", "${db:Status-Status}", package], capture_output=True, text=True)
    return query.stdout == "installed"


def install(packages: Iterable[str]) -> None:
    missing = sorted(package for package in set(packages) if not is_installed(package))
    if missing:
        print("Installing", *missing, file=sys.stderr)
        run("apt-get", "update", "-qq")
        run("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-y", "--no-install-recommends", *missing)
