"""Forwards ports of the host to a guest through QEMU's user network."""

import os
import re
import socket
from collections.abc import Iterable

from ..errors import BuilderError
from ..net import ports
from ..settings import Port
from .monitor import Monitor
from .nics import USER_NETWORK

_PIDFD_GETFD = 438


def forward(monitor: Monitor, pid: int, holder: socket.socket, port: Port) -> None:
    """Hand a reserved port over to QEMU."""
    address, number = holder.getsockname()
    with holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        # QEMU shares an address only for TCP, so a UDP port is free for a moment.
        if port.protocol == "udp":
            holder.close()
        complaint = monitor.human(f"hostfwd_add {USER_NETWORK} {port.protocol}:{address}:{number}-:{port.guest}")
    if complaint:
        raise BuilderError(f"cannot publish port {number} of {address}: {complaint.strip()}")
    if port.protocol == "tcp":
        _raise_backlog(monitor, pid, port)


def is_delivering(monitor: Monitor, pid: int, forwarded: Iterable[Port]) -> bool:
    """Whether a client has reached one of these ports, and not the guest yet. Raises OSError if QEMU has ended."""
    # In the order in which a client passes them.
    return any(ports.has_queue(port, pid) for port in forwarded) or "TCP[SYN_SENT]" in monitor.human("info usernet")


def borrow_descriptor(pid: int, descriptor: int) -> int | None:
    """A copy of a child's descriptor, or None where that is refused, as by a container's seccomp filter."""
    import ctypes

    try:
        process = os.pidfd_open(pid)
    except OSError:
        return None
    copy: int = ctypes.CDLL(None).syscall(_PIDFD_GETFD, process, descriptor, 0)
    os.close(process)
    return copy if copy >= 0 else None


def can_raise_backlog(pid: int) -> bool:
    copy = borrow_descriptor(pid, 0)
    if copy is not None:
        os.close(copy)
    return copy is not None


def _raise_backlog(monitor: Monitor, pid: int, port: Port) -> None:
    """QEMU listens with a backlog of one, which loses most of a burst of clients. Listening again fixes that."""
    address = "*" if port.address == "0.0.0.0" else port.address
    row = rf"TCP\[HOST_FORWARD\]\s+(\d+)\s+{re.escape(address)}\s+{port.host}\s"
    found = re.search(row, monitor.human("info usernet"))
    if not found:
        raise BuilderError(f"QEMU does not list port {port.host} among those that it forwards")
    if (copy := borrow_descriptor(pid, int(found[1]))) is not None:
        with socket.socket(fileno=copy) as listener:
            listener.listen(ports.BACKLOG)
            # Accepted sockets inherit this, so that no reply waits for the client's delayed ACK.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
