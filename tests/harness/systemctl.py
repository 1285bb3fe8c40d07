"""Stands in for `systemctl --user`, as far as the builder uses it. The first argument is its folder of links."""

import contextlib
import os
import re
import select
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path


def command_of(unit):
    line = re.search(r"^ExecStart=(.*)", unit.read_text(), re.MULTILINE)[1]
    assert not re.search(r"[%$]", re.sub(r"%%|\$\$", "", line)), "systemd would expand this"
    words = (re.sub(r"([%$])\1", r"\1", word) for word in shlex.split(line))
    return [word.encode().decode("unicode_escape").encode("latin-1") for word in words]


def start(unit, pid_file):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind("")
        environment = {"PATH": "/nowhere", "NOTIFY_SOCKET": f"@{notices.getsockname()[1:].decode()}"}
        with open(unit.with_suffix(".journal"), "a") as journal:
            streams = {"stdin": subprocess.DEVNULL, "stdout": journal, "stderr": journal}
            process = subprocess.Popen(command_of(unit), env=environment, start_new_session=True, **streams)
        pid_file.write_text(str(process.pid))
        ready, _, _ = select.select([notices, os.pidfd_open(process.pid)], [], [])
        return 0 if notices in ready and notices.recv(99) == b"READY=1" else 1


def end(unit, pid_file, how):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        pid = int(pid_file.read_text())
        pid_file.unlink()
        process = os.pidfd_open(pid)
        # The number may have passed to another process.
        if os.fsencode(unit.readlink().parent) in Path(f"/proc/{pid}/cmdline").read_bytes():
            signal.pidfd_send_signal(process, how)
            select.select([process], [], [])


def main(links, _, verb, subject):
    unit = Path(links, Path(subject).name)
    pid_file = unit.with_suffix(".pid")
    if verb == "show":
        print("Version=0")
    elif verb == "is-enabled":
        return int(not unit.exists())
    elif verb == "enable":
        unit.unlink(missing_ok=True)
        unit.symlink_to(subject)
    elif verb == "disable":
        unit.unlink()
    else:
        end(unit, pid_file, signal.SIGKILL if verb == "kill" else signal.SIGTERM)
        if verb == "restart":
            return start(unit, pid_file)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
