"""Runs a guest as if it were the builder's own process: the same streams, signals and exit code."""

import os
import select
import signal
import threading
from collections.abc import Callable

from ..build import Image
from ..errors import say
from ..settings import Settings
from .guest import Guest
from .launch import addresses


class Foreground:
    def __init__(self, image: Image, settings: Settings) -> None:
        self._image = image
        self._settings = settings
        self._signals = 0
        self._is_output_closed = False
        self.guest: Guest | None = None
        self._started = threading.Event()

    def start(self) -> Guest:
        self.guest = Guest(self._image, self._settings, self._writer(1), self._writer(2), self._take_event)
        self._started.set()
        return self.guest

    def run(self) -> int:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self._take_signal())
        guest = self.start()
        self._obey_signals()
        # The timeout lets handlers run for a signal that was delivered to another thread.
        while (code := guest.wait(0.2)) is None:
            if self._is_output_closed:
                guest.kill()
        if guest.failure:
            say(guest.failure)
        return 128 + signal.SIGPIPE if self._is_output_closed else code

    def _take_signal(self) -> None:
        self._signals += 1
        self._obey_signals()

    def _obey_signals(self) -> None:
        if self.guest and self._signals == 1:
            self.guest.request_stop()
        elif self.guest and self._signals > 1:
            self.guest.kill()

    def _writer(self, descriptor: int) -> Callable[[bytes], None]:
        def write(data: bytes) -> None:
            while data:
                try:
                    data = data[os.write(descriptor, data) :]
                except BlockingIOError:
                    select.select([], [descriptor], [])
                except BrokenPipeError:
                    self._is_output_closed = True
                    return

        return write

    def _take_event(self, event: str) -> None:
        match event.split():
            case ["listening", protocol, port]:
                self._announce(protocol, int(port))

    def _announce(self, protocol: str, number: int) -> None:
        self._started.wait()
        assert self.guest
        scheme = "http" if protocol == "tcp" and self._image.serves_http else protocol
        published = [port for port in self.guest.ports if (port.protocol, port.guest) == (protocol, number)]
        places = [f"{port.address}:{port.host}" for port in published]
        if self._settings.is_wired and (place := addresses(self._settings)):
            places.append(f"{place.guest.ip}:{number}")
        for address in places:
            say(f"{self._image.name} is listening at {scheme}://{address}")
        if not places:
            option = f"-p {number if number >= 1024 else 8000 + number}:{number}{'/udp' if protocol == 'udp' else ''}"
            advice = f", which is not published; add {option}" if self.guest.ports else ""
            say(f"{self._image.name} is listening on {protocol} port {number}{advice}")
