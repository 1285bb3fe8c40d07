"""Guests on a QEMU that the builder has not set up."""

import contextlib
import re
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from anoa.vm.monitor import Monitor

from .guests import build_image, choices
from .waiting import wait_until

MODERN_MMIO = ["-global", "virtio-mmio.force-legacy=false"]
# On a host that is busy enough, any guest may say this.
_WATCHDOG_REPORT = re.compile(r"anoa: a thread has held its core .*\n(  .*\n)*")


class BareMachine:
    """Runs a QEMU command in a folder of its own, with a monitor added. `output` is what QEMU prints."""

    def __init__(self, command):
        if choices["kvm"] and "kvm" not in command:
            pytest.skip("the test is of an emulated guest")
        self._resources = contextlib.ExitStack()
        self.folder = Path(self._resources.enter_context(tempfile.TemporaryDirectory()))
        ours, theirs = socket.socketpair()
        self.monitor = self._resources.enter_context(contextlib.closing(Monitor(ours)))
        monitor = ["-chardev", f"socket,id=tests,fd={theirs.fileno()}", "-mon", "chardev=tests,mode=control"]
        with theirs, open(self.folder / "output", "wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "pass_fds": [theirs.fileno()]}
            self._process = subprocess.Popen([*map(str, command), *monitor], cwd=self.folder, **streams)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._resources.close()

    def read(self, name):
        return _WATCHDOG_REPORT.sub("", (self.folder / name).read_text(errors="replace"))

    @property
    def output(self):
        return self.read("output")

    def wait_for_output(self, text):
        wait_until(lambda: text in self.output or self._process.poll() is not None, 60, text)
        assert text in self.output

    def order(self, command, **arguments):
        """A command of the monitor, which QEMU may end before it has answered."""
        with contextlib.suppress(ConnectionError):
            self.monitor.call(command, **arguments)

    def wait_for_pause(self):
        """The state that QEMU has stopped in."""
        wait_until(lambda: self.monitor.call("query-status")["status"] not in ("prelaunch", "running"), 60)
        return self.monitor.call("query-status")["status"]

    def wait(self):
        """QEMU's status."""
        return self._process.wait(60)


def start_bare(program, machine, command_line, *arguments, serial="stdio"):
    """There is no exit device, and a reset would boot again."""
    command = ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-serial", serial, "-M", machine, "-m", "32M"]
    command += ["-bios", "qboot.rom", "-cpu", "max", "-kernel", build_image(program).path, "-append", command_line]
    return BareMachine([*command, *arguments])


def run_bare(*arguments, **options):
    """QEMU's status and the lines that it printed."""
    with start_bare(*arguments, **options) as machine:
        return machine.wait(), machine.output.splitlines()


def nic(device, port=8080):
    """A NIC whose port 80 is that port of the host's loopback."""
    network = f"user,id=n{port},restrict=on,hostfwd=tcp:127.0.0.1:{port}-:80"
    return ["-netdev", network, "-device", f"{device},netdev=n{port}"]
