"""Other hosts than the one that runs these tests: their Pythons, their tools and their package names."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from anoa import apt, offers, tools, versions
from anoa.cli import doctor
from anoa.errors import BuilderError
from anoa.net.vsock import installation
from anoa.paths import PACKAGE
from harness import BUILDER, ROOT, run_builder

QEMU = tools.QEMU


class Host:
    """Puts scripts ahead of the real tools on PATH."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}

    def script(self, name, text):
        (self.folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.folder / name).chmod(0o755)

    def wrap(self, tool, lines):
        self.script(tool, f'{lines}\nexec {shlex.quote(shutil.which(tool))} "$@"')

    def claim(self, tool, answer):
        self.wrap(tool, f"case $1 in -iV|--version) echo {shlex.quote(answer)}; exit; esac")

    def run(self, *words):
        return run_builder(*words, env=self.environment)


@pytest.fixture
def host(tmp_path):
    (tmp_path / "bin").mkdir()
    host = Host(tmp_path / "bin")
    host.script("systemctl", "echo Version=0")
    return host


@pytest.fixture
def quick(write):
    return write("quick/p.pas", "begin WriteLn('ran') end.")


def test_an_old_python_gets_a_message():
    ast.parse((ROOT / "builder.py").read_text(), feature_version=(3, 4))
    pretend = "import runpy, sys; sys.version_info, sys.version = (3, 9, 2), '3.9.2 (x)'; runpy.run_path(sys.argv[1])"
    result = subprocess.run([sys.executable, "-c", pretend, ROOT / "builder.py"], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("anoa: this is Python 3.9.2, and Anoa needs 3.10 or later;")


def test_no_source_has_syntax_or_patterns_that_python_3_10_lacks():
    """mypy, which is set to 3.10, finds what the library lacks."""
    possessive_or_atomic = re.compile(r"(?<![\\\[])[*+?}]\+|\(\?>")
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), path, feature_version=(3, 10))):
            if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("re.") and node.args:
                assert not possessive_or_atomic.search(ast.unparse(node.args[0])), f"{path}:{node.lineno}"


def oldest_python():
    """Of those from 3.10 on that are on PATH or that pyenv has."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for name in (f"python3.{minor}" for minor in range(10, sys.version_info.minor)):
        for python in filter(None, [*pyenv.glob(f"versions/*/bin/{name}"), shutil.which(name)]):
            if subprocess.run([python, "-c", ""], capture_output=True).returncode == 0:
                return python
    return sys.executable


def test_the_oldest_python_here_imports_every_module_and_deploys(tmp_path, write):
    def run(*words):
        environment = {**os.environ, "XDG_STATE_HOME": str(tmp_path), "PYTHONPATH": str(PACKAGE.parent)}
        subprocess.run([python, *words], env=environment, check=True, timeout=120)

    python = oldest_python()
    # These need pytest, gdb and a command line.
    modules = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in PACKAGE.rglob("*.py")}
    inside_gdb = {"anoa.debug.gdb_commands", "anoa.debug.gdb_libraries"}
    run("-c", f"import {', '.join(modules - inside_gdb - {'anoa.testing', 'anoa.__main__'})}")
    flags = ["--net", "isolated", "-p", "0:80", "--env-file", write("env", '# note\nA="b"')]
    run(ROOT / "builder.py", "--deploy", "HelloWorld", *flags)
    try:
        run(ROOT / "builder.py", "--status", "HelloWorld")
    finally:
        run(ROOT / "builder.py", "--stop", "HelloWorld")


@pytest.mark.parametrize(
    ("requirement", "answer", "version"),
    [
        (versions.FREE_PASCAL, "3.2.2", (3, 2, 2)),
        (versions.BINUTILS, "GNU ld (GNU Binutils for Ubuntu) 2.38\nCopyright (C) 2022", (2, 38)),
        (versions.BINUTILS, "GNU assembler version 2.35.2-42.el9", (2, 35, 2)),
        (versions.BINUTILS, "GNU ld (GNU Binutils; SUSE Linux Enterprise 15) 2.41.0.20230908", (2, 41, 0, 20230908)),
        (versions.BINUTILS, "LLD 14.0.6 (compatible with GNU linkers)", None),
        (versions.QEMU, "QEMU emulator version 10.0.2 (Debian 1:10.0.2+ds-2)", (10, 0, 2)),
    ],
)
def test_versions_are_read_as_each_distribution_prints_them(host, requirement, answer, version):
    host.script("tool", f"echo {shlex.quote(answer)}")
    assert versions.version_of(str(host.folder / "tool"), requirement) == version


@pytest.mark.parametrize(
    ("tool", "answer", "complaint"),
    [
        ("fpc", "3.2.0", "Free Pascal 3.2.0, and Anoa needs 3.2.2 or a later 3.2.x; put such a fpc first on PATH, or"),
        ("fpc", "3.3.1", "Free Pascal 3.3.1, and Anoa needs 3.2.2"),
        ("ld", "GNU ld version 2.30-119.el8", "binutils 2.30, and Anoa needs 2.35 or later"),
        (QEMU, "QEMU emulator version 5.2.0 (Debian)", "QEMU 5.2.0, and Anoa needs 6.2 or later"),
    ],
)
def test_a_tool_of_the_wrong_version_is_named(host, tool, answer, complaint):
    host.claim(tool, answer)
    result = host.run("-r", "HelloWorld", "--net", "none")
    assert result.returncode == 1
    assert f"{host.folder / tool} is of {complaint}" in result.stderr


def test_a_tool_is_asked_again_only_when_it_has_changed_or_was_refused(host, quick):
    asked, version = host.folder / "asked", host.folder / "version"
    lines = f"case $1 in --version|-L) echo $1 >> {asked}; esac; [ $1 = --version ] && exec cat {version}"
    host.wrap(QEMU, lines)
    version.write_text("QEMU emulator version 4.2.1")
    assert "QEMU 4.2.1" in host.run("-r", quick, "--net", "none").stderr
    version.write_text("QEMU emulator version 8.2.2")
    assert host.run("-r", quick, "--net", "none").stdout == "ran\n"
    asked.unlink()
    assert host.run("-r", quick, "--net", "none").stdout == "ran\n"
    assert not asked.exists()
    version.write_text("QEMU emulator version 5.0.0")
    host.wrap(QEMU, f"{lines} # downgraded")
    assert "QEMU 5.0.0" in host.run("-r", quick, "--net", "none").stderr


def test_a_link_and_the_vsock_back_end_name_the_qemu_that_they_need(host, tmp_path):
    host.claim(QEMU, "QEMU emulator version 6.2.0")
    assert "it needs QEMU 7.2, and this is 6.2.0" in host.run("-r", "HelloWorld", f"--net=link:{tmp_path}/a").stderr
    host.environment["XDG_DATA_HOME"] = str(tmp_path)
    (tmp_path / "anoa").mkdir()
    (tmp_path / "anoa" / installation.back_end_path().name).touch()
    assert "back end cannot be used: it needs QEMU 7.2" in host.run("-r", "HelloWorld", "--net", "vsock").stderr


@pytest.mark.parametrize("machine", ["microvm", "pc"])
def test_a_guest_boots_without_qboot(host, quick, machine):
    host.wrap(QEMU, 'case "$*" in "-L help") echo /nowhere; exit;; *qboot*) exit 1; esac')
    result = host.run("-r", quick, "--machine", machine, "-c", "2", "--net", "isolated")
    assert (result.returncode, result.stdout, result.stderr) == (0, "ran\n", "")


@pytest.mark.parametrize(
    ("offers", "package"),
    [
        ({"cargo": "0.66.0+ds1-1", "cargo-web": "1.85.0+dfsg3-1~deb12u3"}, "cargo-web"),
        ({"cargo": "1.85.0+dfsg3-1", "cargo-web": "(none)"}, "cargo"),
        ({"cargo": "1.75.0+dfsg0ubuntu1-0ubuntu7.1", "cargo-1.82": "1.82.0+dfsg0ubuntu0-0ubuntu0.24.04"}, "cargo-1.82"),
        ({"cargo": "1.75.0+dfsg0ubuntu1-0ubuntu7"}, None),
    ],
    ids=["Debian 12", "Debian 13", "Ubuntu", "Ubuntu without updates"],
)
def test_setup_takes_the_package_that_has_a_recent_cargo(host, monkeypatch, offers, package):
    policy = "".join(f"{name}:\n  Installed: (none)\n  Candidate: {version}\n" for name, version in offers.items())
    host.script("apt-cache", f"echo {shlex.quote(policy)}")
    host.script("apt-get", f'echo "$@" >> {host.folder}/calls')
    monkeypatch.setenv("PATH", host.environment["PATH"])
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(installation, "_is_recent", lambda cargo: False)
    apt._update.cache_clear()
    if package:
        installation._find_cargo()
        update, install = (host.folder / "calls").read_text().splitlines()
        assert (update, install.split()[-2]) == ("-qq update", package)
    else:
        with pytest.raises(BuilderError, match=r"needs Cargo 1\.82 or later, and apt-get offers none"):
            installation._find_cargo()


def test_the_doctor_reports_tools_taps_and_limits(host):
    script = """
        mount -t sysfs -o ro sys /sys && ip tuntap add wide mode tap multi_queue && ip tuntap add narrow mode tap &&
        ip tuntap add tunnel mode tun && echo 128 > /proc/sys/net/core/somaxconn && ulimit -n 1000 && exec "$@"
    """
    command = ["unshare", "--net", "--mount", "sh", "-c", script, "sh", *BUILDER, "--doctor"]
    result = subprocess.run(command, env=host.environment, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    report = " ".join(result.stdout.split())
    assert "ok Free Pascal 3.2." in report
    assert "ok Taps narrow (one queue), wide (a queue for each core)" in report
    assert "lack Open files up to 1000 a process Cost: a published port holds fewer than 500 connections" in report
    assert "Cure: sudo sysctl net.core.somaxconn=4096" in report
    assert report.count("lack ") == report.count("Cost: ") == report.count("Cure: ")


def test_a_tool_that_cannot_run_is_named_with_its_own_words(host):
    runs, broken = host.folder / "runs", host.folder / "broken"
    host.wrap(QEMU, f"[ -e {broken} ] && echo >> {runs} && echo 'libfdt.so.1: not found; sorry' >&2 && exit 127")
    assert host.run("--doctor").returncode == 0
    broken.touch()
    complaint = f"{host.folder / QEMU} cannot be run (exit code 127: libfdt.so.1: not found; sorry)"
    result = host.run("--doctor")
    assert (result.returncode, runs.read_text()) == (1, "\n")
    assert f"FAIL QEMU {complaint} Cost: no guest can run Cure: reinstall it" in " ".join(result.stdout.split())
    assert complaint in host.run("-r", "HelloWorld", "--net", "none").stderr
    broken.unlink()
    host.script("setpriv", "")
    (host.folder / "setpriv").write_text("#!/no/such/shell\n")
    result = host.run("--doctor")
    assert (result.returncode, "setpriv cannot be run (its interpreter is missing)" in result.stdout) == (1, True)


def test_the_doctor_fails_a_host_that_cannot_build(host):
    host.claim("fpc", "3.0.4")
    (host.folder / "ld").symlink_to(shutil.which("ld"))
    host.environment["PATH"] = str(host.folder)
    result = host.run("--doctor")
    report = " ".join(result.stdout.split())
    assert result.returncode == 1
    assert "is of Free Pascal 3.0.4, and Anoa needs 3.2.2" in report
    assert "FAIL binutils not installed" in report
    assert "Cost: no guest can run Cure: anoa --setup # or: sudo apt-get install qemu-system-x86" in report


@pytest.mark.parametrize(
    ("flags", "rights", "cures"),
    [
        ({"vmx"}, {os.F_OK, os.R_OK | os.W_OK}, ["", "", ""]),
        (set(), {os.F_OK, os.R_OK | os.W_OK}, ["turn on VT-x"] * 3),
        ({"vmx"}, {os.F_OK}, ["sudo usermod -aG kvm"] * 3),
        ({"svm"}, set(), ["sudo modprobe kvm_amd ", "sudo modprobe vhost_net ", "sudo modprobe vhost_vsock "]),
    ],
)
def test_the_doctor_judges_devices_by_flags_and_rights(monkeypatch, flags, rights, cures):
    with monkeypatch.context() as patch:
        patch.setattr(offers, "processor_flags", lambda: flags)
        patch.setattr(os, "access", lambda path, mode: mode in rights)
        patch.setattr(os.path, "exists", lambda path: os.F_OK in rights)
        for opener in ("os.open", "builtins.open"):
            patch.setattr(opener, None)
        findings = list(doctor._devices())
    assert [finding.subject for finding in findings] == ["KVM", "vhost-net", "vhost-vsock"]
    for finding, cure in zip(findings, cures, strict=True):
        assert (finding.cure.startswith(cure), bool(finding.cost)) == (True, bool(cure))
