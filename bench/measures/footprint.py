"""What a service costs before it has any work: time to start, disk, memory and an idle host's processor."""

import bisect
import time
from collections.abc import Callable
from functools import partial

from bench import clients
from bench.guests import MEMORY_MIB, AnoaGuest, Guest
from bench.model import Bound, Family, Probe, Session, Target
from bench.servers import Server
from bench.shell import Failure
from bench.systems import ANOA, CEILING, FLASK, FLASK_ON_HOST, NGINX

FIRST_REPLY = "Start to first reply, ms"
IDLE = "Idle, % of a host core"
SIZE = "Image, KiB"
MEMORY = "Least memory that serves, MiB"

ANOA_4 = AnoaGuest("Anoa, 4 cores", "HelloWorld", cores=4)
MEMORY_STEPS = (2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, MEMORY_MIB)
SETTLING_SECONDS = 0.5


def first_reply(session: Session) -> list[float]:
    return [1000 * session.server.first_reply_seconds]


def idle(session: Session) -> list[float]:
    process = session.server.process
    time.sleep(SETTLING_SECONDS)
    started, before = time.monotonic(), process.cpu_seconds()
    time.sleep(session.seconds)
    return [100 * (process.cpu_seconds() - before) / (time.monotonic() - started)]


def size(guest: Guest, _: Session) -> list[float]:
    return [sum(file.stat().st_size for file in guest.files()) / 1024]


def least_memory(start: Callable[[int, float], Server], session: Session) -> list[float]:
    timeout = 1 + 2 * session.server.first_reply_seconds
    session.close()

    def serves(memory_mib: int) -> bool:
        try:
            server = start(memory_mib, timeout)
            try:
                clients.ab(server.url(), clients=10, requests=100)
            finally:
                server.stop()
        except Failure:
            return False
        return True

    return [MEMORY_STEPS[bisect.bisect_left(MEMORY_STEPS, True, hi=len(MEMORY_STEPS) - 1, key=serves)]]


FAMILY = Family(
    "footprint",
    "time to the first reply, idle CPU, image size and least memory",
    [
        *(Probe(system, [FIRST_REPLY], first_reply) for system in (ANOA, ANOA_4, NGINX, FLASK, FLASK_ON_HOST, CEILING)),
        *(Probe(system, [IDLE], idle) for system in (ANOA, ANOA_4, NGINX, FLASK, FLASK_ON_HOST)),
        *(Probe(guest, [SIZE], partial(size, guest), once=True) for guest in (ANOA, NGINX, FLASK, CEILING)),
        *(Probe(guest, [MEMORY], partial(least_memory, guest.start), once=True) for guest in (ANOA, NGINX, FLASK)),
    ],
    [
        Target(
            "First reply, ms after the ceiling's", (FIRST_REPLY, ANOA), Bound.AT_MOST, 30, minus=(FIRST_REPLY, CEILING)
        ),
        Target("Idle on one core, %", (IDLE, ANOA), Bound.AT_MOST, 1),
        Target("Idle on four cores, %", (IDLE, ANOA_4), Bound.AT_MOST, 1),
        Target(SIZE, (SIZE, ANOA), Bound.AT_MOST, 320),
        Target(MEMORY, (MEMORY, ANOA), Bound.AT_MOST, 8),
    ],
)
