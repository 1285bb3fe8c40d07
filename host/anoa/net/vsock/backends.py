"""What serves a guest's vsock device: rust-vmm's back end, or on request the host kernel's own."""

import contextlib
import errno
import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from ...child import start_child
from ...errors import BuilderError
from ..relay import Target
from .installation import back_end_path

_HOST_DEVICE = "/dev/vhost-vsock"
_TIMEOUT_SECONDS = 30


class BackEnd:
    """A process for each guest. The host connects to `path`; a guest that calls port N reaches `path`_N."""

    def __init__(self, resources: ExitStack) -> None:
        program = back_end_path()
        if not program.exists():
            raise BuilderError("the vsock back end is not installed; add --setup")
        folder = resources.enter_context(tempfile.TemporaryDirectory(prefix="anoa-vsock-"))
        command = [str(program), "--guest-cid", "3", "--socket", "device", "--uds-path", "guest"]
        self._process = start_child(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        resources.callback(self._process.wait)
        resources.callback(self._process.kill)
        # A socket's path may have 107 bytes. This way to the folder is short wherever the folder is.
        self.path = Path(f"/proc/{self._process.pid}/cwd/guest")
        device = resources.enter_context(socket.socket(socket.AF_UNIX))
        self._connect(device)
        self.descriptor = device.fileno()

    def target(self, guest_port: int) -> Target:
        return Target(f"back-end {guest_port} {self.path}")

    def _connect(self, device: socket.socket) -> None:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                return device.connect(str(self.path.with_name("device")))
            time.sleep(0.002)
        raise BuilderError(f"the vsock back end did not start; remove {back_end_path()} and add --setup")


class HostVsock:
    """The host kernel's vhost-vsock, where every guest of the host needs a number of its own."""

    def __init__(self, cid: int, resources: ExitStack) -> None:
        self._cid = cid
        try:
            device = os.open(_HOST_DEVICE, os.O_RDWR)
        except OSError as error:
            advice = "join the group kvm" if error.errno == errno.EACCES else "load the module vhost_vsock"
            raise BuilderError(f"--vsock-cid needs {_HOST_DEVICE}: {error.strerror}; {advice}") from None
        resources.callback(os.close, device)
        self.descriptor = device

    def target(self, guest_port: int) -> Target:
        return Target(f"vsock {guest_port} {self._cid}")
