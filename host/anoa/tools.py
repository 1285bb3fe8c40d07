"""Finds and runs the programs that the builder relies on, and installs the missing ones."""

import glob
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .errors import BuilderError, say

QEMU = "qemu-system-x86_64"
DEBIAN_COMPILER = "/usr/lib/*/fpc/*"
_UNIT_PACKAGES = {"fp-units-rtl": "rtl", "fp-units-base": "regexpr", "fp-units-fcl": "fcl-json"}
_PACKAGES = {
    "fpc": ("fp-compiler", *_UNIT_PACKAGES),
    "as": ("binutils",),
    "ld": ("binutils",),
    "objcopy": ("binutils",),
    "addr2line": ("binutils",),
    "setpriv": ("util-linux",),
    "gdb": ("gdb",),
    QEMU: ("qemu-system-x86",),
}
BUILD_TOOLS = ("fpc", "as", "ld", "objcopy")
RUN_TOOLS = (QEMU, "addr2line", "setpriv")


class Toolchain:
    """Runs the build tools that are installed on this host."""

    def identity(self) -> object:
        """Changes when the tools do."""
        return os.stat(require("fpc")).st_mtime_ns

    def run(self, command: Sequence[str], folder: Path) -> tuple[int, bytes]:
        """The command's exit code, and both of its streams."""
        result = subprocess.run(
            [require(command[0]), *command[1:]],
            cwd=folder,
            env={**os.environ, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        return result.returncode, result.stdout


toolchain = Toolchain()  # --docker replaces it


def require(tool: str) -> str:
    """The tool's path, or an error that says how to get it."""
    if path := shutil.which(tool):
        return path
    command = f"sudo apt-get install {' '.join(_PACKAGES[tool])}"
    raise BuilderError(f"{tool} is not installed; add --setup, or run: {command}")


def run(tool: str, *arguments: str | Path, folder: Path) -> subprocess.CompletedProcess[str]:
    """Run a build tool to its end. Both of its streams are in the result's `stdout`."""
    command = [tool, *map(str, arguments)]
    code, output = toolchain.run(command, folder)
    return subprocess.CompletedProcess(command, code, os.fsdecode(output))


def check(tool: str, *arguments: str | Path, folder: Path) -> None:
    """Run a build tool that is expected to succeed."""
    result = run(tool, *arguments, folder=folder)
    if result.returncode != 0:
        raise BuilderError(f"{tool} failed:\n{result.stdout.rstrip()}")


def install_missing(tools: Sequence[str]) -> None:
    packages = [package for tool in tools if not shutil.which(tool) for package in _PACKAGES[tool]]
    if "fpc" in tools and glob.glob(f"{DEBIAN_COMPILER}/ppcx64"):
        # Debian packages the compiler apart from its units.
        packages += [
            name for name, units in _UNIT_PACKAGES.items() if not glob.glob(f"{DEBIAN_COMPILER}/units/*/{units}")
        ]
    if packages:
        install_packages(list(dict.fromkeys(packages)))


def install_packages(packages: Sequence[str]) -> None:
    """Install Debian packages, as root or through sudo."""
    names = " ".join(packages)
    if not shutil.which("apt-get"):
        raise BuilderError(f"--setup needs apt-get; install your system's equivalents of: {names}")
    if os.geteuid() != 0 and not shutil.which("sudo"):
        raise BuilderError(f"--setup needs root or sudo; have this run as root: apt-get install {names}")
    say(f"installing {names}")
    apt = [*(["sudo"] if os.geteuid() != 0 else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    # One unreachable source fails the update, yet the packages may well come from the others.
    subprocess.run([*apt, "update"], stdout=2, check=False)
    install = [*apt, "-o", "DPkg::Lock::Timeout=120", "install", "-y", "--no-install-recommends", *packages]
    if subprocess.run(install, stdout=2, check=False).returncode != 0:
        raise BuilderError(f"apt-get could not install {names}")
