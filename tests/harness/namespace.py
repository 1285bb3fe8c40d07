"""A network namespace of a test's own. It has no name, and vanishes with the last thing in it."""

import contextlib
import ctypes
import os
import socket
import subprocess

HOST_ADDRESS = "10.0.0.1"
GUEST_ADDRESS = "10.0.0.2"
TAP = "tap0"
BRIDGE = "bridge0"

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), "cannot make or enter a network namespace; ci/test arranges the rights")


def _current():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextlib.contextmanager
def _returning():
    home = _current()
    try:
        yield
    finally:
        _checked(_libc.setns(home, _CLONE_NEWNET))
        os.close(home)


class Namespace:
    def __init__(self):
        with _returning():
            _checked(_libc.unshare(_CLONE_NEWNET))
            self._descriptor = _current()
        self._neighbours = []
        self.ip("link set lo up")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for neighbour in self._neighbours:
            neighbour.__exit__()
        os.close(self._descriptor)

    @contextlib.contextmanager
    def entered(self):
        """Sockets, processes and threads that this thread makes inside the block belong to the namespace for good."""
        with _returning():
            _checked(_libc.setns(self._descriptor, _CLONE_NEWNET))
            yield

    def run(self, *command, check=True, timeout=120, **options):
        """Run a client to its end, and capture its output as text."""
        with self.entered():
            options = {"capture_output": True, "text": True, **options}
            result = subprocess.run([str(word) for word in command], timeout=timeout, check=False, **options)
        assert not check or result.returncode == 0, f"{command} failed:\n{result.stdout}{result.stderr}"
        return result

    def ip(self, *commands):
        self.run("ip", "-batch", "-", input="\n".join(commands) + "\n")

    def socket(self, *arguments):
        with self.entered():
            return socket.socket(*arguments)

    def add_tap(self, multi_queue=False, bridged=False):
        """Make tap0, and return the namespace from which HOST_ADDRESS reaches it.

        That is this one, unless a bridge stands between the two, on which nftables can drop frames.
        """
        self.ip(f"tuntap add {TAP} mode tap{' multi_queue' if multi_queue else ''}", f"link set {TAP} up txqlen 10000")
        if not bridged:
            self.ip(f"address add {HOST_ADDRESS}/24 dev {TAP}")
            return self
        clients = Namespace()
        self._neighbours.append(clients)
        self.ip(
            f"link add {BRIDGE} up type bridge forward_delay 0",
            f"link add veth0 type veth peer name eth0 netns /proc/{os.getpid()}/fd/{clients._descriptor}",
            f"link set veth0 master {BRIDGE} up",
            f"link set {TAP} master {BRIDGE}",
        )
        clients.ip(f"address add {HOST_ADDRESS}/24 dev eth0", "link set eth0 up")
        return clients
