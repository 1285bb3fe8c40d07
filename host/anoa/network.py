"""The host's side of one guest's network: the device's back end and the published ports."""

import socket
from contextlib import ExitStack

from . import ports
from .cards import Cards
from .monitor import Monitor
from .settings import Port, Settings


class Network:
    """All that it opens is closed with `resources`."""

    def __init__(self, settings: Settings, is_used: bool, resources: ExitStack) -> None:
        cards = Cards(settings, resources)
        self.qemu_arguments, self.descriptors = cards.qemu_arguments, cards.descriptors
        self._settings = settings
        self._resources = resources
        self._reserved: dict[Port, socket.socket] = {}
        for port in settings.published_ports(is_used):
            holder = resources.enter_context(ports.reserve(port))
            self._reserved[port._replace(host=holder.getsockname()[1])] = holder
        self.ports = tuple(self._reserved)

    def publish(self, protocol: str, guest_port: int, monitor: Monitor, pid: int) -> None:
        """Open the host's ports for one that the guest now listens on.

        Opened any earlier, they would accept clients whose first segment is lost, and only resent seconds later.
        """
        for port in [port for port in self._reserved if (port.protocol, port.guest) == (protocol, guest_port)]:
            ports.forward(monitor, self._reserved.pop(port), port)
            if protocol == "tcp":
                ports.raise_backlog(monitor, pid, port)
