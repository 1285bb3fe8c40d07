"""Keeps checking a serving guest: that its cores go round their loops, and that /healthz answers, if it has one."""

import contextlib
import http.client
import ssl
import threading
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple

from ..vm.guest import Guest
from ..vm.pulses import Pulses

# Time is counted in ticks, so a host that holds up the supervisor together with its guest does not get that blamed.
TICKS_UNTIL_HUNG = 20
TICKS_UNTIL_UNHEALTHY = 10
_TICKS_BETWEEN_REQUESTS = 4


class Answer(NamedTuple):
    status: int = 0
    text: str = "no answer"
    is_temporary: bool = False  # 503 with Retry-After, as an overloaded service answers

    @property
    def is_healthy(self) -> bool:
        return HTTPStatus.OK <= self.status < HTTPStatus.MULTIPLE_CHOICES


class Address(NamedTuple):
    host: str
    port: int
    has_tls: bool


def _connection(address: Address, timeout: float) -> http.client.HTTPConnection:
    if not address.has_tls:
        return http.client.HTTPConnection(address.host, address.port, timeout=timeout)
    # The address leads to this very guest, whose certificate is for names that the supervisor does not know.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return http.client.HTTPSConnection(address.host, address.port, timeout=timeout, context=context)


def ask_health(address: Address, timeout: float) -> Answer:
    connection = _connection(address, timeout)
    with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(connection):
        connection.request("GET", "/healthz", headers={"Host": "localhost", "Connection": "close"})
        with connection.getresponse() as response:
            is_temporary = response.status == HTTPStatus.SERVICE_UNAVAILABLE and "Retry-After" in response.headers
            return Answer(response.status, f"{response.status} {response.reason}", is_temporary)
    return Answer()


class _Check:
    """Repeats a probe until the guest ends. A probe gives its complaint or None, and may take long over either."""

    def __init__(self, guest: Guest, probe: Callable[[], str | None], interval: float, silence: str) -> None:
        self.failed_ticks = 0
        self._silence = silence
        self._complaint: str | None = None
        self._is_probing = False
        self._passes = self._passes_seen = 0
        threading.Thread(target=self._repeat, args=[guest, probe, interval], daemon=True).start()

    @property
    def complaint(self) -> str:
        return self._complaint or self._silence

    def tick(self) -> None:
        passes = self._passes
        is_failing = passes == self._passes_seen and (self._is_probing or self._complaint)
        self.failed_ticks = self.failed_ticks + 1 if is_failing else 0
        self._passes_seen = passes

    def _repeat(self, guest: Guest, probe: Callable[[], str | None], interval: float) -> None:
        while guest.wait(interval) is None:
            self._is_probing = True
            self._complaint = probe()
            self._passes += not self._complaint
            self._is_probing = False


class Health:
    def __init__(self, guest: Guest, address: Address | None, hung_seconds: float) -> None:
        """The address leads to the port of /healthz."""
        self.tick_seconds = hung_seconds / TICKS_UNTIL_HUNG
        self._pulses = Pulses(guest)
        self._held: set[int] = set()
        self._cores = _Check(guest, self._probe_cores, self.tick_seconds, "QEMU does not answer")
        self._checks = [self._cores]
        if address:
            interval = _TICKS_BETWEEN_REQUESTS * self.tick_seconds
            self._checks.append(
                _Check(guest, lambda: _probe_route(address, hung_seconds), interval, "/healthz: no answer")
            )

    @property
    def is_running(self) -> bool:
        """Whether its cores could still take it through a stop."""
        return self._cores.failed_ticks < TICKS_UNTIL_UNHEALTHY

    def tick(self) -> tuple[int, str]:
        """For how many ticks it has been failing, and how."""
        for check in self._checks:
            check.tick()
        worst = max(self._checks, key=lambda check: check.failed_ticks) if self.is_running else self._cores
        return max(check.failed_ticks for check in self._checks), worst.complaint

    def _probe_cores(self) -> str | None:
        try:
            held = set(self._pulses.held_cores())
        except OSError:
            return "QEMU does not answer"
        # A busy guest may always have some core that is held. Only those count that have been so all along.
        self._held = held & self._held if self._held else held
        if not self._held:
            return None
        return f"a thread holds core {', '.join(map(str, sorted(self._held)))} without yielding"


def _probe_route(address: Address, timeout: float) -> str | None:
    answer = ask_health(address, timeout)
    return None if answer.is_healthy or answer.is_temporary else f"/healthz: {answer.text}"
