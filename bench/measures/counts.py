"""What a request takes, counted instead of timed. The emulator does the counting, so it is used on any host."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import clients, network
from bench.guests import AnoaGuest, Guest
from bench.model import Family, Probe, Session
from bench.shell import PROGRAMS, WORK, Word
from bench.systems import ANOA, NGINX

TRACE = WORK / "accesses.log"
END_OF_INTERRUPT = b" addr 0xfee000b0 "

Load = Callable[[Session], int]


class Observed(Guest):
    """Another guest, emulated with further options."""

    def __init__(self, guest: Guest, name: str, *options: Word) -> None:
        super().__init__(name)
        self.machine, self.packages = guest.machine, guest.packages
        self._guest = guest
        self._options = options

    def accelerator(self) -> list[str]:
        # The trace shows only an APIC that is reached through memory.
        return ["-accel", "tcg", "-cpu", "max,-x2apic"]

    def build(self) -> None:
        self._guest.build()
        TRACE.unlink(missing_ok=True)

    def files(self) -> list[Path]:
        return self._guest.files()

    def boot_options(self) -> list[Word]:
        return [*self._guest.boot_options(), *self._options]


def kept_alive(session: Session) -> int:
    return session.wrk().requests


def new_connections(session: Session) -> int:
    requests = 2000 * session.seconds
    clients.ab(session.url(), 1000, requests)
    return requests


def instructions(load: Load, session: Session) -> list[float]:
    before = int(clients.get(session.url("/busy")))
    requests = load(session)
    return [(int(clients.get(session.url("/busy"))) - before) / requests]


def frames_so_far() -> int:
    rows = (line.split() for line in Path("/proc/net/dev").read_text().splitlines())
    return next(int(row[2]) + int(row[10]) for row in rows if row[0] == f"{network.TAP}:")


def events(load: Load, session: Session) -> list[float]:
    session.url()
    with TRACE.open("rb") as trace:
        trace.seek(0, 2)
        frames = frames_so_far()
        requests = load(session)
        frames = frames_so_far() - frames
        accesses = trace.read()
    return [count / requests for count in (accesses.count(b"\n"), accesses.count(END_OF_INTERRUPT), frames)]


TRACING = ("-trace", "memory_region_ops_*", "-D", TRACE)
COUNTED = [
    Observed(AnoaGuest("Counted", PROGRAMS / "Counted.pas", argument=argument), name, "-icount", "shift=0")
    for name, argument in (("Anoa, Counted.pas", ""), ("Anoa, Counted.pas, isolated", "isolated"))
]
TRACED = [Observed(guest, f"{guest.name}, traced", *TRACING) for guest in (ANOA, NGINX)]
LOADS = {"`wrk`": kept_alive, "`ab`": new_connections}
EVENTS = ("accesses to devices", "interrupts", "frames")

FAMILY = Family(
    "counts",
    "instructions, exits to the hypervisor, interrupts and frames for each request",
    [
        *(
            Probe(system, [f"{name}: instructions"], partial(instructions, load))
            for system in COUNTED
            for name, load in LOADS.items()
        ),
        *(
            Probe(system, [f"{name}: {event}" for event in EVENTS], partial(events, load))
            for system in TRACED
            for name, load in LOADS.items()
        ),
    ],
)
