"""What all measured systems have in common: they are built, started, asked until they answer, and stopped."""

import contextlib
import select
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from bench import certificate
from bench.processes import Process
from bench.shell import Failure

BOOT_TIMEOUT = 45


@dataclass(frozen=True)
class Greeting:
    """An exchange that shows a server to be working."""

    port: int
    request: bytes = b"GET / HTTP/1.0\r\n\r\n"
    reply: bytes = b"Hello World"
    has_tls: bool = False


HTTP = Greeting(80)
HTTPS = Greeting(443, has_tls=True)
REDIS = Greeting(6379, b"*1\r\n$4\r\nPING\r\n", b"+PONG")
# It serves one client at a time, which may be another of the attempts; so connecting has to do.
BULK = Greeting(5001, b"", b"")


@dataclass(frozen=True)
class Server:
    address: str
    port: int
    process: Process
    first_reply_seconds: float
    stop: Callable[[], None]
    has_tls: bool = False

    def url(self, path: str = "/") -> str:
        return f"{'https' if self.has_tls else 'http'}://{self.address}:{self.port}{path}"


class System(ABC):
    name: str
    packages: tuple[str, ...] = ()

    @abstractmethod
    def build(self) -> None:
        """The first call may use the network."""

    @abstractmethod
    def start(self) -> Server:
        """Returns once the system has answered."""


def serve(process: Process, address: str, greeting: Greeting, timeout: float = BOOT_TIMEOUT) -> Server:
    try:
        await_reply(address, greeting, process, timeout)
    except BaseException:
        process.stop()
        raise
    return Server(address, greeting.port, process, time.monotonic() - process.started, process.stop, greeting.has_tls)


def await_reply(address: str, greeting: Greeting, process: Process, timeout: float = BOOT_TIMEOUT) -> None:
    """Starts a connection every 2 ms, later every 2% of the time waited, and keeps the earlier ones open: a SYN
    may be lost in a guest that is still booting, or only be answered late."""
    started = time.monotonic()
    attempts: list[socket.socket] = []
    try:
        while (waited := time.monotonic() - started) < timeout:
            process.expect_alive()
            attempts.append(socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK))
            attempts[-1].connect_ex((address, greeting.port))
            next_attempt = time.monotonic() + max(0.002, waited / 50)
            for attempt in select.select([], attempts, [], max(0.002, waited / 50))[1]:
                attempts.remove(attempt)
                with attempt:
                    if _answers(attempt, greeting, timeout - waited):
                        return
            time.sleep(max(0, next_attempt - time.monotonic()))
    finally:
        for attempt in attempts:
            attempt.close()
    raise Failure(f"no answer within {timeout:.0f} s\n{process.output().strip()[-400:]}")


def _answers(connection: socket.socket, greeting: Greeting, timeout: float) -> bool:
    received = b""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        connection.settimeout(timeout)
        if greeting.has_tls:
            connection = stack.enter_context(certificate.client_context().wrap_socket(connection))
        connection.sendall(greeting.request)
        while greeting.reply not in received and (more := connection.recv(4096)):
            received += more
        return greeting.reply in received
    return False
