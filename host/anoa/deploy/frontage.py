"""A deployment's published ports, which outlive its guests.

A TCP port is held by a relay. A UDP port has no connections to keep, so it moves from one QEMU to the next.
"""

import contextlib
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass

from .. import ports
from ..cards import USER_NETWORK
from ..errors import BuilderError
from ..relay import HOLD, Relay
from ..settings import Port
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
    receiver: Instance | None = None  # of UDP

    def lead_to(self, instance: Instance, guest_port: int) -> None:
        self.port = self.port._replace(guest=guest_port)
        if self.port.protocol == "udp":
            self.hold()
            ports.forward(instance.guest.monitor, self.holder, self.port)
            self.receiver = instance
        elif self.relay:
            self.relay.route(instance.target(guest_port))
        else:
            self.relay = Relay(instance.version.relay, self.holder, instance.target(guest_port))

    def hold(self) -> None:
        if self.relay:
            self.relay.route(HOLD)
        if self.receiver:
            with contextlib.suppress(OSError):
                rule = f"udp:{self.port.address}:{self.port.host}"
                self.receiver.guest.monitor.human(f"hostfwd_remove {USER_NETWORK} {rule}")
            self.receiver = None
        if self.holder.fileno() < 0:
            self.holder = ports.reserve(self.port)

    def withdraw(self) -> None:
        with contextlib.suppress(BuilderError):
            self.hold()
        if self.relay:
            self.relay.withdraw()
        self.holder.close()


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


def settle(relays: Sequence[Relay]) -> None:
    """Wait for the connections that are on their way to a guest, which would refuse them once it is stopping.

    Only the guest's first byte proves that one has arrived, so a client that stays silent uses up the time.
    """
    deadline = time.monotonic() + _SETTLING_SECONDS
    while any(relay.unheard() for relay in relays) and time.monotonic() < deadline:
        time.sleep(0.005)
