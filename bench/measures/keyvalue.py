"""The KeyValue example beside Redis, under redis-benchmark."""

from functools import partial

from bench import clients
from bench.guests import AnoaGuest
from bench.model import Bound, Family, Probe, Session, Target
from bench.peers import stacks
from bench.peers.linux import LinuxGuest
from bench.servers import REDIS

KEY_VALUE = AnoaGuest("Anoa, KeyValue", "KeyValue", REDIS)
LINUX = LinuxGuest("Linux, Redis", stacks.REDIS, REDIS)
LOADS = {
    "SET": ("set", 1),
    "GET": ("get", 1),
    "SET, pipelined by 16": ("set", 16),
    "GET, pipelined by 16": ("get", 16),
}


def rate(command: str, pipeline: int, session: Session) -> list[float]:
    """redis-benchmark takes a number of requests, so a short load first warms up and finds that number."""
    load = partial(clients.redis_benchmark, session.server.address, REDIS.port, command, pipeline)
    return [load(round(load(2000 * pipeline) * session.seconds))]


def metric(title: str) -> str:
    return f"{title}, requests/s"


FAMILY = Family(
    "keyvalue",
    "KeyValue beside Redis in the Linux guest: GET and SET, pipelined and not",
    [Probe(system, [metric(title)], partial(rate, *LOADS[title])) for system in (KEY_VALUE, LINUX) for title in LOADS],
    [
        Target(f"{title}, over Redis", (metric(title), KEY_VALUE), Bound.AT_LEAST, 3, over=(metric(title), LINUX))
        for title in LOADS
    ],
)
