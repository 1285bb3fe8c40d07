"""A deployment's published ports, which outlive its guests.

Each is one socket, open for as long as the port is published. On the user network it is lent to the current QEMU;
for vsock, a relay accepts from it. While nobody does, clients wait in its queue.
"""

import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import BuilderError
from ..net import ports
from ..net.relay import HOLD, Relay, start_listening
from ..settings import Port
from . import lending
from .instance import Instance

_SETTLING_SECONDS = 2


def _identity(port: Port) -> Port:
    """A host's port stays the same one when it is led to another of the guest's."""
    return port._replace(guest=0) if port.host else port


@dataclass
class _Door:
    port: Port  # with the host's number filled in
    holder: socket.socket
    relay: Relay | None = None
    borrower: Instance | None = None

    def lead_to(self, instance: Instance, guest_port: int) -> None:
        self._take_back()
        self.port = self.port._replace(guest=guest_port)
        self.holder.setblocking(False)
        if self.port.protocol == "tcp":
            start_listening(self.holder)
        # A relay may hold a client that it has not passed on yet, so once there it stays.
        if self.relay:
            self.relay.route(instance.target(guest_port))
        elif instance.version.settings.has_user_network and lending.lend(
            instance.guest.monitor, self.holder, self.port
        ):
            self.borrower = instance
        elif self.port.protocol == "tcp":
            self.relay = Relay(instance.version.relay, self.holder, instance.target(guest_port))
        else:
            raise BuilderError("a UDP port needs a QEMU that is linked dynamically")

    def hold(self) -> None:
        self._take_back()
        if self.relay:
            self.relay.route(HOLD)

    def withdraw(self) -> None:
        self._take_back()
        if self.relay:
            self.relay.withdraw()
        self.holder.close()

    def _take_back(self) -> None:
        if self.borrower:
            lending.take_back(self.borrower.guest.monitor, self.port)
        self.borrower = None


class Frontage:
    def __init__(self) -> None:
        self._doors: dict[Port, _Door] = {}

    @property
    def ports(self) -> list[Port]:
        return [door.port for door in list(self._doors.values())]

    @property
    def relays(self) -> list[Relay]:
        return [door.relay for door in list(self._doors.values()) if door.relay]

    def reserve(self, wanted: Sequence[Port]) -> None:
        if len({_identity(port) for port in wanted}) < len(wanted):
            raise BuilderError("a port of the host is published twice")
        for port in wanted:
            if _identity(port) not in self._doors:
                holder = self._bind(port)
                self._doors[_identity(port)] = _Door(port._replace(host=holder.getsockname()[1]), holder)

    def lead_to(self, instance: Instance) -> None:
        for port in instance.version.ports:
            self._doors[_identity(port)].lead_to(instance, port.guest)

    def hold(self) -> None:
        """New connections wait until the next `lead_to`."""
        for door in self._doors.values():
            door.hold()

    def keep_only(self, wanted: Sequence[Port]) -> list[Relay]:
        """Give up the other ports. Their relays still carry connections; the caller closes them."""
        doors = [self._doors.pop(identity) for identity in self._doors.keys() - set(map(_identity, wanted))]
        for door in doors:
            door.withdraw()
        return [door.relay for door in doors if door.relay]

    def _bind(self, port: Port) -> socket.socket:
        try:
            return ports.reserve(port)
        except BuilderError:
            if any((ours.host, ours.protocol) == (port.host, port.protocol) for ours in self.ports):
                raise BuilderError(
                    f"port {port.host} cannot move to {port.address} while it is deployed; run --stop, then deploy"
                ) from None
            raise


def settle(instance: Instance, relays: Sequence[Relay]) -> None:
    """Wait for the connections that are on their way to a guest, which would refuse them once it is stopping.

    A relay may know of their arrival only by the guest's first byte, so a silent client can use up the time.
    """
    deadline = time.monotonic() + _SETTLING_SECONDS
    while time.monotonic() < deadline:
        if not lending.is_connecting(instance.guest.monitor) and not any(relay.unheard() for relay in relays):
            return
        time.sleep(0.005)
