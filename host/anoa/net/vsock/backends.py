"""What serves a guest's vsock device: rust-vmm's back end, or the host kernel's own."""

import contextlib
import errno
import fcntl
import itertools
import os
import random
import socket
import struct
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from ... import offers, tools
from ...child import start_child
from ...errors import BuilderError
from ...settings import ANY_CID
from ..relay import Target
from .installation import back_end_path

_VHOST_VSOCK_SET_GUEST_CID = 0x4008AF60
# People and libvirt give out the low numbers.
_FIRST_DRAWN_CID = 1 << 16
_TIMEOUT_SECONDS = 30
# Under 6.2, some boots never get a connection through the back end.
QEMU_WITH_BACK_END = (7, 2)


class BackEnd:
    """A process for each guest. The host connects to `path`; a guest that calls port N reaches `path`_N."""

    cid = None
    description = "vsock goes through the back end vhost-device-vsock"

    def __init__(self, resources: ExitStack) -> None:
        if obstacle := tools.why_no_qemu(QEMU_WITH_BACK_END):
            raise BuilderError(f"the vsock back end cannot be used: {obstacle}; with vhost-vsock, add --vsock-cid auto")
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
        if obstacle := offers.why_no_vhost_vsock():
            raise BuilderError(f"--vsock-cid needs vhost-vsock: {obstacle}")
        self.descriptor = os.open(offers.VHOST_VSOCK, os.O_RDWR)
        resources.callback(os.close, self.descriptor)
        self.cid = cid
        if cid == ANY_CID:
            # By chance, so that a relay which still leads to an ended guest meets no other.
            draws = (random.randrange(_FIRST_DRAWN_CID, 1 << 31) for _ in itertools.count())
            self.cid = next(filter(self._claim, draws))
        elif not self._claim(cid):
            raise BuilderError(f"another guest has the context identifier {cid}; --vsock-cid auto takes a free one")
        self.description = f"vsock goes through vhost-vsock, as CID {self.cid}"

    def target(self, guest_port: int) -> Target:
        return Target(f"vsock {guest_port} {self.cid}")

    def _claim(self, cid: int) -> bool:
        try:
            fcntl.ioctl(self.descriptor, _VHOST_VSOCK_SET_GUEST_CID, struct.pack("Q", cid))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            return False
        return True


def open_vsock(cid: int | None, resources: ExitStack) -> BackEnd | HostVsock:
    """An installed back end comes first: it keeps the guest's ports from the host's other users."""
    if cid or not (back_end_path().exists() or offers.why_no_vhost_vsock()):
        return HostVsock(cid or ANY_CID, resources)
    return BackEnd(resources)
