"""The scheduler's and the heap's basic operations, timed by programs/Threads.pas on Anoa and on Linux."""

import re
from functools import partial

from bench.guests import AnoaGuest, Guest
from bench.model import Bound, Family, Probe, Session, Target
from bench.peers import stacks
from bench.peers.linux import LinuxGuest
from bench.shell import PROGRAMS, Failure

ANOA = AnoaGuest("Anoa, Threads.pas", PROGRAMS / "Threads.pas", cores=2)
LINUX = LinuxGuest("Linux, Threads.pas", stacks.pascal("Threads"), cores=2)
# By the name that the program prints.
METRICS = {
    "switch": "Switch, ns",
    "local-spawn": "Spawn on the same core, ns",
    "remote-spawn": "Spawn on another core, ns",
    "channel": "Channel message, ns",
    "allocation": "Allocation, ns",
}


def costs(guest: Guest, _: Session) -> list[float]:
    process = guest.launch()
    try:
        process.wait(timeout=90)
        output = process.output()
    finally:
        process.stop()
    printed = dict(re.findall(r"^([\w-]+) ([\d.]+)\s*$", output, re.MULTILINE))
    if missing := METRICS.keys() - printed.keys():
        raise Failure(f"no figure for {', '.join(sorted(missing))}: {output.strip()[-400:]}")
    return [float(printed[name]) for name in METRICS]


FAMILY = Family(
    "threads",
    "a switch, a spawn, a channel message and an allocation, beside Linux's threads",
    [Probe(guest, list(METRICS.values()), partial(costs, guest)) for guest in (ANOA, LINUX)],
    [
        Target(f"{metric.removesuffix(', ns')}, Linux over Anoa", (metric, LINUX), Bound.AT_LEAST, 10, (metric, ANOA))
        for metric in (METRICS["switch"], METRICS["local-spawn"], METRICS["remote-spawn"])
    ],
)
