"""How long a request takes as clients multiply, with the usual Python stack among the peers."""

from functools import partial

from bench.measures.headline import CPU, TAIL, WRK, kept_connections
from bench.model import Family, Probe, Session
from bench.systems import ANOA, CEILING, FLASK, FLASK_ON_HOST, NGINX


def mean_time(concurrency: int, session: Session) -> list[float]:
    return [session.ab(concurrency).mean_ms]


FAMILY = Family(
    "latency",
    "ab's mean time a request at 200, 500 and 1,000 clients, also for nginx, uWSGI and Flask",
    [
        *(
            Probe(system, [f"`ab -c {concurrency}`, ms a request"], partial(mean_time, concurrency))
            for system in (ANOA, NGINX, FLASK, FLASK_ON_HOST, CEILING)
            for concurrency in (200, 500, 1000)
        ),
        *(Probe(system, [WRK, TAIL, CPU], kept_connections) for system in (FLASK, FLASK_ON_HOST)),
    ],
)
