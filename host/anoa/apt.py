"""Installs packages on Debian, Ubuntu and their relatives."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Sequence

from .errors import BuilderError, say


def install(packages: Sequence[str]) -> None:
    """As root or through sudo."""
    names = " ".join(packages)
    _check_means(names)
    say(f"installing {names}")
    _update()
    if _apt_get("-o", "DPkg::Lock::Timeout=120", "install", "-y", "--no-install-recommends", *packages) != 0:
        raise BuilderError(f"apt-get could not install {names} (on Ubuntu, some are in the component universe)")


def names_of(package: str, afresh: bool = False) -> list[str]:
    """The package that a name or a regular expression stands for, if any. Of several, the one with the last version."""
    if not package.startswith("^"):
        return [package]
    if not shutil.which("apt-cache"):
        return []
    if afresh:
        _check_means(package)
        _update()
    found = subprocess.run(["apt-cache", "search", "--names-only", package], capture_output=True, text=True).stdout
    names = filter(re.compile(package).match, re.findall(r"^\S+", found, re.MULTILINE))
    return sorted(names, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])[-1:]


def offered_versions(packages: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """The makers' version of each of these packages that the system's sources have."""
    _check_means(packages[0])
    _update()
    command = ["apt-cache", "policy", *packages]
    policy = subprocess.run(command, env={**os.environ, "LC_ALL": "C"}, capture_output=True, text=True).stdout
    offers = re.findall(r"^(\S+):\n +Installed: .*\n +Candidate: (?:\d+:)?(\d+(?:\.\d+)*)", policy, re.MULTILINE)
    return {name: tuple(map(int, version.split("."))) for name, version in offers}


def _check_means(names: str) -> None:
    if not shutil.which("apt-get"):
        raise BuilderError(f"--setup needs apt-get; install your system's equivalents of: {names}")
    if os.geteuid() != 0 and not shutil.which("sudo"):
        raise BuilderError(f"--setup needs root or sudo; have this run as root: apt-get install {names}")


@functools.cache
def _update() -> None:
    # One unreachable source fails the update, yet the packages may well come from the others.
    _apt_get("update")


def _apt_get(*arguments: str) -> int:
    command = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", *arguments]
    return subprocess.run(command if os.geteuid() == 0 else ["sudo", *command], stdout=2, check=False).returncode
