"""A user's service manager of a test's own: the real one, or a stand-in for its systemctl."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from .waiting import wait_until


class _Manager:
    """`environment` leads systemctl to it."""

    def systemctl(self, *words):
        command = ["systemctl", "--user", *words]
        return subprocess.run(command, env=os.environ | self.environment, capture_output=True, text=True, timeout=120)

    def links(self):
        return sorted(path.name for path in self._config.rglob("*.service"))


class StandIn(_Manager):
    """It needs no right that the tests lack. It restarts nothing by itself."""

    LINKS_OF_A_UNIT = 1

    def __init__(self, folder):
        self._config = folder / "units"
        self._config.mkdir()
        self._program = folder / "systemctl"
        command = shlex.join([sys.executable, "-I", str(Path(__file__).with_name("systemctl.py")), str(self._config)])
        self._program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        self._program.chmod(0o755)
        self.environment = {"PATH": f"{folder}:{os.environ['PATH']}"}

    def boot(self):
        for name in self.links():
            assert self.systemctl("restart", name).returncode == 0

    def shut_down(self):
        for name in self.links():
            self.systemctl("stop", name)

    def cut_power(self):
        for name in self.links():
            self.systemctl("kill", name)

    close = cut_power


class RealSystemd(_Manager):
    """systemd --user, which sees only a control group and a /run of its own. It needs root."""

    LINKS_OF_A_UNIT = 2
    _ENTER = """
        echo 0 > "$0/cgroup.procs" && exec unshare --mount --cgroup sh -c '
        mount -t tmpfs run /run && mkdir -p /run/systemd/system && mount -t tmpfs cover /sys/fs/cgroup &&
        mount -t cgroup2 groups /sys/fs/cgroup && exec /lib/systemd/systemd --user'
    """

    def __init__(self, folder):
        self._config = folder / "config"
        # A socket's path may have 107 bytes.
        self._runtime = tempfile.TemporaryDirectory(dir="/tmp")
        self.environment = {"XDG_RUNTIME_DIR": self._runtime.name, "XDG_CONFIG_HOME": str(self._config)}
        self.environment |= {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={self._runtime.name}/bus"}
        mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
        hierarchy = next(place for _, place, kind, *_ in mounts if kind == "cgroup2")
        ours = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
        self._group = Path(tempfile.mkdtemp(prefix="anoa-test-", dir=hierarchy + ours))
        # Of the host's units it gets only the targets, so that it starts nothing else.
        targets = folder / "targets"
        targets.mkdir()
        for unit in [
            *Path("/usr/lib/systemd/user").glob("*.target"),
            Path("/usr/lib/systemd/user/systemd-exit.service"),
        ]:
            (targets / unit.name).write_bytes(unit.read_bytes())
        self._own = {"HOME": str(folder), "SYSTEMD_UNIT_PATH": f"{self._config}/systemd/user:{targets}"}
        self.boot()

    def boot(self):
        environment = {"PATH": "/usr/bin:/bin", **self.environment, **self._own}
        self._process = subprocess.Popen(["sh", "-c", self._ENTER, self._group], env=environment)
        wait_until(lambda: self.systemctl("is-active", "default.target").returncode == 0, 120)

    def shut_down(self):
        self._process.send_signal(signal.SIGTERM)
        assert self._process.wait(120) == 0
        self.cut_power()

    def cut_power(self):
        (self._group / "cgroup.kill").write_text("1")
        self._process.wait()
        wait_until(lambda: "populated 0" in (self._group / "cgroup.events").read_text())
        for group, _, _ in list(os.walk(self._group, topdown=False))[:-1]:
            os.rmdir(group)
        subprocess.run(["find", self._runtime.name, "-mindepth", "1", "-delete"], check=True)

    def close(self):
        self.cut_power()
        self._group.rmdir()
        self._runtime.cleanup()
