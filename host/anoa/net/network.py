"""The host's side of one guest's network: the device's back end and the published ports."""

import contextlib
import os
import resource
import socket
from contextlib import ExitStack

from ..settings import Port, Settings
from ..vm.monitor import Monitor
from . import ports, relay
from .nics import Nics
from .vsock import BackEnd, HostVsock


class Network:
    """All that it opens is closed with `resources`."""

    def __init__(self, settings: Settings, is_used: bool, resources: ExitStack) -> None:
        cards = Nics(settings, resources)
        self.qemu_arguments, self.descriptors = cards.qemu_arguments, cards.descriptors
        self.qemu_environment = dict(os.environ)
        self.vsock: BackEnd | HostVsock | None = None
        self._resources = resources
        self._reserved: dict[Port, socket.socket] = {}
        _allow_all_descriptors()
        for port in settings.published_ports(is_used):
            holder = resources.enter_context(ports.reserve(port))
            self._reserved[port._replace(host=holder.getsockname()[1])] = holder
        self.ports = tuple(self._reserved)
        if settings.qemu_library:
            # By its descriptor, because a path in this variable cannot hold a space.
            library = os.open(settings.qemu_library, os.O_RDONLY)
            resources.callback(os.close, library)
            self.descriptors.append(library)
            self.qemu_environment["LD_PRELOAD"] = f"/proc/self/fd/{library}"
        if settings.net == "vsock":
            self.vsock = (HostVsock if settings.vsock_cid else BackEnd)(settings, resources)
            self.qemu_arguments += self.vsock.qemu_arguments
            self.descriptors += self.vsock.descriptors

    def publish(self, protocol: str, guest_port: int, monitor: Monitor, pid: int) -> None:
        """Open the host's ports for one that the guest now listens on.

        Opened any earlier, they would accept clients whose first segment is lost, and only resent seconds later.
        """
        for port in [port for port in self._reserved if (port.protocol, port.guest) == (protocol, guest_port)]:
            holder = self._reserved.pop(port)
            if protocol == "tcp" and (self.vsock or not ports.can_raise_backlog(pid)):
                started = relay.Relay(relay.executable(), holder, self.target(guest_port, monitor, pid))
                self._resources.enter_context(contextlib.closing(started))
            else:
                _forward(monitor, pid, holder, port)

    def target(self, guest_port: int, monitor: Monitor, pid: int) -> relay.Target:
        """Open a way by which a relay reaches one of the guest's TCP ports."""
        if self.vsock:
            return self.vsock.target(guest_port)
        private = Port("127.0.0.1", 0, guest_port)
        holder = ports.reserve(private)
        private = private._replace(host=holder.getsockname()[1])
        _forward(monitor, pid, holder, private)
        return relay.to_loopback(private.host)


def _forward(monitor: Monitor, pid: int, holder: socket.socket, port: Port) -> None:
    ports.forward(monitor, holder, port)
    if port.protocol == "tcp":
        ports.raise_backlog(monitor, pid, port)


def _allow_all_descriptors() -> None:
    """QEMU and the back end take one for each connection, and inherit a limit that is usually 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
