"""A service with HTTPS in front of it and PostgreSQL behind it: the memory that it needs, and its time to redeploy."""

import contextlib
import dataclasses
import os
import re
import signal
import time
from collections.abc import Iterator
from functools import partial

from bench import certificate
from bench.measures.footprint import MEMORY, least_memory
from bench.measures.redeploy import EDIT_TO_ANSWER, watched_edit
from bench.model import Bound, Family, Probe, Target
from bench.processes import Process
from bench.published import Watched
from bench.servers import BOOT_TIMEOUT, Greeting, Server
from bench.shell import PROGRAMS, WORK

# The host, as a guest on the user network sees it.
DATABASE_HOST = "10.0.2.2"
DEPLOYED_MIB = 48


@contextlib.contextmanager
def postgres() -> Iterator[str]:
    """The URL of a new cluster with SCRAM and TLS. It lasts as long as the command that pg_virtualenv is given."""
    command = 'echo "ready $$ $PGUSER:$PGPASSWORD $PGPORT."; exec sleep infinity'
    process = Process(["pg_virtualenv", "-t", "-i", "--auth=scram-sha-256", "sh", "-c", command])
    try:
        while not (ready := re.search(r"ready (\d+) (\S+) (\d+)\.", process.output())):
            process.expect_alive()
            time.sleep(0.1)
        try:
            yield f"postgres://{ready[2]}@{DATABASE_HOST}:{ready[3]}/postgres?sslmode=require"
        finally:
            os.kill(int(ready[1]), signal.SIGTERM)
            process.wait(30)
    finally:
        process.stop()


class Stocked(Watched):
    packages = ("openssl", "postgresql", "ssl-cert")
    greeting = Greeting(8443, has_tls=True)

    def build(self) -> None:
        certificate.make()
        super().build()

    def start(self, memory_mib: int = DEPLOYED_MIB, timeout: float = BOOT_TIMEOUT) -> Server:
        with contextlib.ExitStack() as stack:
            flags = ["-e", f"DATABASE_URL={stack.enter_context(postgres())}", "-v", f"{certificate.FOLDER}:/tls:ro"]
            server = self.watch(*flags, "-m", f"{memory_mib}M", "-p", f"{self.greeting.port}:443", timeout=timeout)
            stack.callback(server.stop)
            return dataclasses.replace(server, stop=stack.pop_all().close)


STOCKED = Stocked("Anoa, PostgreSQL and TLS", WORK / "edited" / "Stocked.pas", PROGRAMS / "Stocked.pas")

FAMILY = Family(
    "database",
    "a service with PostgreSQL and TLS: from an edit to the new answer, and least memory",
    [
        Probe(STOCKED, [EDIT_TO_ANSWER], partial(watched_edit, STOCKED)),
        Probe(STOCKED, [MEMORY], partial(least_memory, STOCKED.start), once=True),
    ],
    [
        Target(EDIT_TO_ANSWER, (EDIT_TO_ANSWER, STOCKED), Bound.AT_MOST, 1500),
        Target(MEMORY, (MEMORY, STOCKED), Bound.AT_MOST, 48),
    ],
)
