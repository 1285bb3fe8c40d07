"""One boot of one version: from its start, through the proof that it is ready, to its drained end."""

import contextlib
import socket
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..build import Image
from ..errors import BuilderError
from ..net import ports
from ..net.relay import Relay, Target
from ..settings import Port, Settings
from ..vm.guest import Guest
from .log import Lines, Log

# The guest's own grace period is ten seconds.
_DRAIN_SECONDS = 15
# Over vsock only the guest's first byte proves that a client has arrived, so a silent one uses this time up.
_DELIVERY_SECONDS = 2
_DELIVERY_INTERVAL_SECONDS = 0.005
# A program that publishes no port is ready when it has lived this long.
_PORTLESS_SECONDS = 1
_HEALTH_INTERVAL_SECONDS = 0.02
_LAST_WORDS = 2000


class NotReady(BuilderError):
    def __init__(self, reason: str, last_output: str) -> None:
        super().__init__(reason)
        self.last_output = last_output


class Version(NamedTuple):
    number: int
    image: Image
    settings: Settings
    ready_seconds: float
    deployed: float

    @property
    def ports(self) -> tuple[Port, ...]:
        return self.settings.published_ports(self.image.has_network)


class Instance:
    def __init__(self, version: Version, log: Log, relay_program: Path) -> None:
        """Returns when the guest is ready, or raises NotReady and leaves no guest."""
        self.version = version
        self._log = log
        self._relay_program = relay_program
        self._last_words = b""
        self._targets: dict[tuple[str, int], Target] = {}
        self._streams = Lines(self._write), Lines(self._write)
        self._deadline = time.monotonic() + version.ready_seconds
        settings = version.settings._replace(publishes_ports=False)
        self.guest = Guest(version.image, settings, self._streams[0].feed, self._streams[1].feed)
        try:
            self._await_readiness()
        except (BuilderError, OSError) as error:
            raise self._abandon(error) from None

    def target(self, protocol: str, guest_port: int) -> Target:
        if (protocol, guest_port) not in self._targets:
            guest = self.guest
            self._targets[protocol, guest_port] = guest.network.target(protocol, guest_port, guest.monitor, guest.pid)
        return self._targets[protocol, guest_port]

    def wait(self) -> str:
        """Wait for the guest's end, and describe it."""
        code = self.guest.wait()
        for stream in self._streams:
            stream.flush()
        return self.guest.failure or f"the program ended with exit code {code}"

    def drain(self, relays: Sequence[Relay]) -> None:
        """Stop the guest, to which the relays lead no more. Clients that are on their way get there first."""
        guest, deadline = self.guest, time.monotonic() + _DELIVERY_SECONDS
        while guest.network.is_delivering(relays, guest.monitor, guest.pid) and time.monotonic() < deadline:
            time.sleep(_DELIVERY_INTERVAL_SECONDS)
        self.guest.request_stop()
        if self.guest.wait(_DRAIN_SECONDS) is None:
            self._log.note(f"version {self.version.number} did not stop within {_DRAIN_SECONDS} s, and is killed")
            self.guest.kill()
        self._log.note(f"version {self.version.number} has stopped: {self.wait()}")

    def _write(self, lines: bytes) -> None:
        self._last_words = (self._last_words + lines)[-_LAST_WORDS:]
        self._log.write(lines)

    def _abandon(self, error: Exception) -> NotReady:
        # When QEMU's monitor breaks, the guest's end is the better explanation.
        has_ended = self.guest.wait(1 if isinstance(error, OSError) else 0) is not None
        self.guest.kill()
        ending = self.wait()
        return NotReady(ending if has_ended else str(error), self._last_words.decode(errors="replace").rstrip())

    @property
    def _seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def _await_readiness(self) -> None:
        if not self.version.ports and self.guest.wait(_PORTLESS_SECONDS) is not None:
            raise BuilderError("it ended")
        for port in self.version.ports:
            self._await_listener(port.protocol, port.guest)
        for kind, _, number in (event.partition(" ") for event in list(self.guest.events)):
            if kind == "healthz" and number.isdigit() and self.version.ports:
                self._await_listener("tcp", int(number))
                self._await_health(int(number))

    def _await_listener(self, protocol: str, number: int) -> None:
        if not self.guest.wait_for_event(f"listening {protocol} {number}", self._seconds_left):
            others = [event.partition(" ")[2] for event in self.guest.events if event.startswith("listening ")]
            advice = f" (it listens on {', '.join(others)}; see -p)" if others else ""
            limit = self.version.ready_seconds
            raise BuilderError(f"it did not listen on {protocol} port {number} within {limit:g} s{advice}")

    def _await_health(self, number: int) -> None:
        """Asks through a relay of its own, which reaches a guest on any network."""
        listener = ports.reserve(Port("127.0.0.1", 0, number))
        address = listener.getsockname()
        verdict = "no answer"
        with contextlib.closing(Relay(self._relay_program, listener, self.target("tcp", number))):
            while self._seconds_left:
                status = _ask_health(address, self._seconds_left)
                if status.startswith("2"):
                    return
                verdict = status or verdict
                if self.guest.wait(_HEALTH_INTERVAL_SECONDS) is not None:
                    break
        raise BuilderError(f"/healthz was not healthy within {self.version.ready_seconds:g} s: {verdict}")


def _ask_health(address: tuple[str, int], timeout: float) -> str:
    """The status and its reason, or nothing."""
    with contextlib.suppress(OSError), socket.create_connection(address, timeout) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        with connection.makefile("rb") as answer:
            return answer.readline(200).decode(errors="replace").strip().partition(" ")[2]
    return ""
