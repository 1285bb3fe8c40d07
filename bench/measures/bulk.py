"""One TCP connection at full speed, each way, to programs/Bulk.pas on Anoa and on Linux."""

import socket
import time

from bench.clients import TIMEOUT
from bench.guests import AnoaGuest
from bench.model import Bound, Family, Probe, Session, Target
from bench.peers import stacks
from bench.peers.linux import LinuxGuest
from bench.servers import BULK
from bench.shell import PROGRAMS, Failure

INWARD = "To the guest, MiB/s"
OUTWARD = "From the guest, MiB/s"
MIB = 2**20

ANOA = AnoaGuest("Anoa, Bulk.pas", PROGRAMS / "Bulk.pas", BULK)
LINUX = LinuxGuest("Linux, Bulk.pas", stacks.pascal("Bulk"), BULK)


def inward(session: Session) -> list[float]:
    block, sent = bytes(MIB), 0
    with socket.create_connection((session.server.address, BULK.port), TIMEOUT) as connection:
        connection.sendall(b"U")
        started = time.monotonic()
        while time.monotonic() - started < session.seconds:
            connection.sendall(block)
            sent += MIB
        connection.shutdown(socket.SHUT_WR)
        counted = connection.recv(32)
        if counted != b"%d" % sent:
            raise Failure(f"the guest counted {counted!r} of {sent} bytes")
        return [sent / MIB / (time.monotonic() - started)]


def outward(session: Session) -> list[float]:
    block, received = bytearray(MIB), 0
    with socket.create_connection((session.server.address, BULK.port), TIMEOUT) as connection:
        connection.sendall(b"D")
        started = time.monotonic()
        while time.monotonic() - started < session.seconds:
            if not (count := connection.recv_into(block)):
                raise Failure(f"the guest closed after {received} bytes")
            received += count
        return [received / MIB / (time.monotonic() - started)]


FAMILY = Family(
    "bulk",
    "TCP throughput in both directions, beside the same program in the Linux guest",
    [
        Probe(system, [metric], take)
        for system in (ANOA, LINUX)
        for metric, take in ((INWARD, inward), (OUTWARD, outward))
    ],
    [
        Target("To the guest, over Linux", (INWARD, ANOA), Bound.AT_LEAST, 2, over=(INWARD, LINUX)),
        Target("From the guest, over Linux", (OUTWARD, ANOA), Bound.AT_LEAST, 2, over=(OUTWARD, LINUX)),
    ],
)
