"""HelloWorld by each way that a port can be published, and what a deployment's relay costs."""

from bench.measures.headline import AB, WRK
from bench.model import Bound, Family, Probe, Session, Target
from bench.published import Published
from bench.systems import ANOA, ANOA_DEPLOYED

FORWARDED = Published("Anoa, `-r`")
VSOCK = Published("Anoa, vsock", "--net", "vsock")


def rates(session: Session) -> list[float]:
    return [session.ab(1000).rate, session.wrk().rate]


FAMILY = Family(
    "ports",
    "the default published port, a deployment's and vsock, beside the tap",
    [Probe(system, [AB, WRK], rates) for system in (ANOA, FORWARDED, ANOA_DEPLOYED, VSOCK)],
    [
        Target("`ab`, deployed over `-r`", (AB, ANOA_DEPLOYED), Bound.AT_LEAST, 0.6, over=(AB, FORWARDED)),
        Target("`wrk`, deployed over `-r`", (WRK, ANOA_DEPLOYED), Bound.AT_LEAST, 0.6, over=(WRK, FORWARDED)),
    ],
)
