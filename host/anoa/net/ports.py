"""Publishes a guest's ports on the host through QEMU's user network."""

import errno
import os
import re
import socket

from ..errors import BuilderError
from ..settings import Port
from ..vm.monitor import Monitor
from .nics import USER_NETWORK

_PIDFD_GETFD = 438
_BACKLOG = 65535  # Linux lowers it to net.core.somaxconn


def reserve(port: Port) -> socket.socket:
    """Bind the host's port without listening: nobody else can take it, and clients are refused for now."""
    is_tcp = port.protocol == "tcp"
    holder = socket.socket(socket.AF_INET, socket.SOCK_STREAM if is_tcp else socket.SOCK_DGRAM)
    try:
        # Connections of an earlier run may linger in TIME_WAIT.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, is_tcp)
        holder.bind((port.address, port.host))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, False)
    except OSError as error:
        holder.close()
        other = f"-p {port.host + 1 if 1024 <= port.host < 65535 else 8080}:{port.guest}{'' if is_tcp else '/udp'}"
        reasons = {
            errno.EADDRINUSE: f"is already in use; choose another, as in {other}",
            errno.EACCES: f"needs root; choose a higher one, as in {other}",
            errno.EADDRNOTAVAIL: "cannot be used: this host has no such address",
        }
        reason = reasons.get(error.errno or 0, f"cannot be used: {error.strerror}")
        raise BuilderError(f"port {port.host} of {port.address} {reason}") from None
    return holder


def forward(monitor: Monitor, holder: socket.socket, port: Port) -> None:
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


def raise_backlog(monitor: Monitor, pid: int, port: Port) -> None:
    """QEMU listens with a backlog of one, which loses most of a burst of clients. Listening again mends that."""
    address = "*" if port.address == "0.0.0.0" else port.address
    row = rf"TCP\[HOST_FORWARD\]\s+(\d+)\s+{re.escape(address)}\s+{port.host}\s"
    found = re.search(row, monitor.human("info usernet"))
    if not found:
        raise BuilderError(f"QEMU does not list port {port.host} among those that it forwards")
    if (copy := borrow_descriptor(pid, int(found[1]))) is not None:
        with socket.socket(fileno=copy) as listener:
            listener.listen(_BACKLOG)
            # Accepted sockets inherit this, so that no reply waits for the client's delayed ACK.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
