"""HelloWorld under the two usual load generators, on one core."""

from bench import clients
from bench.model import Bound, Family, Probe, Session, Target
from bench.systems import ANOA, CEILING, NGINX

AB = "`ab -c 1000`, requests/s"
WRK = "`wrk -t1 -c64`, requests/s"
TAIL = "`wrk`'s 99th percentile, ms"
CPU = "Host CPU a request under `wrk`, µs"
CHARTED = (AB, WRK)


def new_connections(session: Session) -> list[float]:
    return [session.ab(1000).rate]


def kept_connections(session: Session) -> list[float]:
    url = session.url()
    before = session.server.process.cpu_seconds()
    load = clients.wrk(url, 64, session.seconds)
    spent = session.server.process.cpu_seconds() - before
    return [load.rate, load.percentile_99_ms, 1e6 * spent / load.requests]


FAMILY = Family(
    "headline",
    "HelloWorld beside nginx and the ceiling, under ab and wrk",
    [
        probe
        for system in (ANOA, NGINX, CEILING)
        for probe in (Probe(system, [AB], new_connections), Probe(system, [WRK, TAIL, CPU], kept_connections))
    ],
    [
        Target("`ab`, over the ceiling", (AB, ANOA), Bound.AT_LEAST, 0.75, over=(AB, CEILING)),
        Target("`ab`, over nginx", (AB, ANOA), Bound.AT_LEAST, 8, over=(AB, NGINX)),
        Target("`wrk`, over the ceiling", (WRK, ANOA), Bound.AT_LEAST, 0.75, over=(WRK, CEILING)),
        Target("`wrk`, over nginx", (WRK, ANOA), Bound.AT_LEAST, 8, over=(WRK, NGINX)),
        Target("99th percentile, over nginx's", (TAIL, ANOA), Bound.AT_MOST, 0.2, over=(TAIL, NGINX)),
    ],
)
