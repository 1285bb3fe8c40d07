"""Whether a guest keeps its pace: with many connections open, after many have closed, and by the host's clock."""

import time

from bench import clients
from bench.model import Bound, Family, Probe, Session, Target
from bench.systems import ANOA, ANOA_ROUTES

FEW_OPEN = "`wrk` with 1,000 connections, requests/s"
MANY_OPEN = "`wrk` with 10,000 connections, requests/s"
EARLY = "`ab`, the first 20,000 connections, requests/s"
LATE = "`ab`, the last 20,000 of 200,000, requests/s"
DRIFT = "Clock's drift from the host's, %"


def open_connections(session: Session) -> list[float]:
    """wrk counts the time that it takes to connect, so the second load is longer."""
    return [clients.wrk(session.url(), count, times * session.seconds).rate for count, times in ((1000, 1), (10000, 5))]


def closed_connections(session: Session) -> list[float]:
    session.close()
    early, _, late = (clients.ab(session.server.url(), 200, count).rate for count in (20000, 160000, 20000))
    return [early, late]


def _read_clocks(url: str) -> tuple[float, float]:
    """The host's time and the guest's, from the quickest of several exchanges."""
    readings = []
    for _ in range(50):
        asked = time.monotonic()
        guest = int(clients.get(url)) / 1e9
        answered = time.monotonic()
        readings.append((answered - asked, (asked + answered) / 2, guest))
    return min(readings)[1:]


def drift(session: Session) -> list[float]:
    url = session.server.url("/clock")
    host_before, guest_before = _read_clocks(url)
    time.sleep(session.seconds)
    host_after, guest_after = _read_clocks(url)
    return [100 * abs((guest_after - guest_before) / (host_after - host_before) - 1)]


FAMILY = Family(
    "endurance",
    "10,000 open connections, the rate after 200,000 closed ones, and the clock's drift",
    [
        Probe(ANOA, [FEW_OPEN, MANY_OPEN], open_connections),
        Probe(ANOA, [EARLY, LATE], closed_connections),
        Probe(ANOA_ROUTES, [DRIFT], drift),
    ],
    [
        Target("10,000 connections, over 1,000", (MANY_OPEN, ANOA), Bound.AT_LEAST, 0.8, over=(FEW_OPEN, ANOA)),
        Target("The last 20,000, over the first", (LATE, ANOA), Bound.AT_LEAST, 0.9, over=(EARLY, ANOA)),
        Target(DRIFT, (DRIFT, ANOA_ROUTES), Bound.AT_MOST, 0.1),
    ],
)
