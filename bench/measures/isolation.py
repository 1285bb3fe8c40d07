"""A pristine program for each request, beside a plain one and beside a server that forks."""

from bench.guests import AnoaGuest
from bench.model import Bound, Family, Probe, Session, Target
from bench.peers import stacks
from bench.peers.linux import LinuxGuest
from bench.shell import PROGRAMS
from bench.systems import ANOA

RATE = "wrk -t1 -c64, requests/s"

SMALL = AnoaGuest("Anoa, isolated, 1 MiB of heap", PROGRAMS / "Isolated.pas", argument="1")
LARGE = AnoaGuest("Anoa, isolated, 100 MiB of heap", PROGRAMS / "Isolated.pas", argument="100")
FORKING = LinuxGuest("Linux, ForkServer.pas", stacks.pascal("ForkServer"))


def rate(session: Session) -> list[float]:
    return [session.wrk().rate]


FAMILY = Family(
    "isolation",
    "a pristine program for each request, beside a plain one and a server that forks",
    [Probe(system, [RATE], rate) for system in (ANOA, SMALL, LARGE, FORKING)],
    [
        Target("Isolated, over plain", (RATE, SMALL), Bound.AT_LEAST, 0.33, over=(RATE, ANOA)),
        Target("100 MiB of heap, over 1 MiB", (RATE, LARGE), Bound.AT_LEAST, 0.9, over=(RATE, SMALL)),
        Target("Isolated, over forking", (RATE, SMALL), Bound.AT_LEAST, 10, over=(RATE, FORKING)),
    ],
)
