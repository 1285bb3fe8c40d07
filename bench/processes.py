"""A process under measurement, and the host's processor time that it takes."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from bench.shell import Failure, Word


class Process:
    def __init__(self, command: Sequence[Word]) -> None:
        self._output = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115 (closed by stop)
        self.started = time.monotonic()
        self._child = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
        )

    @property
    def pid(self) -> int:
        return self._child.pid

    def output(self) -> str:
        self._output.seek(0)
        return self._output.read()

    def expect_alive(self) -> None:
        if self._child.poll() is not None:
            raise Failure(f"it ended with code {self._child.returncode}: {self.output().strip()[-400:]}")

    def wait(self, timeout: float) -> None:
        try:
            self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            raise Failure(f"it did not end within {timeout:.0f} s") from None

    def cpu_seconds(self) -> float:
        """Of the process and all below it."""
        return sum(_cpu_seconds(pid) for pid in _family(self._child.pid))

    def first_thread_cpu_seconds(self) -> float:
        """In QEMU, that thread moves the frames."""
        user, system = _status(Path(f"/proc/{self._child.pid}/task/{self._child.pid}/stat"))[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def interrupt(self, timeout: float) -> None:
        self._child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(timeout)

    def stop(self) -> None:
        self._child.kill()
        self._child.wait()
        self._output.close()


def _status(stat_file: Path) -> list[bytes]:
    """The fields after the process's name (proc(5))."""
    return stat_file.read_bytes().rpartition(b")")[2].split()


def _family(pid: int) -> list[int]:
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(status.parent.name)] = int(_status(status)[1])
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family


def _cpu_seconds(pid: int) -> float:
    """Reads the clock that clock_getcpuclockid(3) names; /proc counts only hundredths of a second."""
    return time.clock_gettime(~pid << 3 | 2)
