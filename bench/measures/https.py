"""HelloWorld by HTTPS beside nginx, with the same OpenSSL, certificate, cipher and key exchange."""

from bench import certificate, clients
from bench.guests import AnoaGuest
from bench.model import Bound, Family, Probe, Session, Target
from bench.peers import stacks
from bench.peers.linux import LinuxGuest
from bench.servers import HTTPS
from bench.shell import PROGRAMS, Word

REQUESTS = "`wrk -t1 -c64`, requests/s"
HANDSHAKES = "`ab -c 32`, full handshakes/s"


class SecuredGuest(AnoaGuest):
    packages = ("openssl",)

    def build_flags(self) -> list[Word]:
        return ["--embed", f"{certificate.make()}:/tls"]


ANOA = SecuredGuest("Anoa, HTTPS", PROGRAMS / "Secured.pas", HTTPS)
NGINX = LinuxGuest("Linux, nginx, HTTPS", stacks.SECURED_NGINX, HTTPS)


def requests(session: Session) -> list[float]:
    """A long load, since wrk's time includes its handshakes."""
    return [clients.wrk(session.url(), 64, 5 * session.seconds).rate]


def handshakes(session: Session) -> list[float]:
    """ab resumes no session. Each of its handshakes is followed by one request."""
    return [session.ab(32).rate]


FAMILY = Family(
    "https",
    "HTTPS beside nginx: requests on open connections, and handshakes",
    [
        probe
        for system in (ANOA, NGINX)
        for probe in (Probe(system, [REQUESTS], requests), Probe(system, [HANDSHAKES], handshakes))
    ],
    [
        Target("Requests, over nginx", (REQUESTS, ANOA), Bound.AT_LEAST, 3, over=(REQUESTS, NGINX)),
        Target("Handshakes, over nginx", (HANDSHAKES, ANOA), Bound.AT_LEAST, 1, over=(HANDSHAKES, NGINX)),
    ],
)
