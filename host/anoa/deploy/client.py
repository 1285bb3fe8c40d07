"""The builder's dealings with one deployment's supervisor, which it starts if there is none."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable

from ..build import Image
from ..errors import BuilderError, say
from ..net import relay
from ..paths import PACKAGE
from ..settings import Settings
from . import control, lending
from .control import Message, SupervisorGone
from .state import Home

_READY_SECONDS = "ANOA_READY_SECONDS"
_STATUS_TIMEOUT_SECONDS = 30


class Client:
    def __init__(self, home: Home, is_tied: bool = False) -> None:
        """A supervisor that a tied client starts ends with this process."""
        self.home = home
        self._is_tied = is_tied
        self._supervisor: subprocess.Popen[bytes] | None = None

    def deploy(self, build: Callable[[], Image], settings: Settings, stop_first: bool) -> None:
        if (settings.is_wired or settings.further_nets or settings.vsock_cid) and not stop_first:
            raise BuilderError("two guests cannot share a tap, a link or a CID; add --stop-first")
        started = time.monotonic()
        request: Message = {"command": "deploy", "settings": settings._asdict(), "stop_first": stop_first}
        request["ready_seconds"] = _ready_seconds()
        # The build is part of the turn, so that the later of two deploys has the later sources.
        with self.home.turn(), contextlib.ExitStack() as stack:
            image = build()
            request |= {"program": image.name, "has_network": image.has_network}
            paths = (image.path, image.symbols, relay.executable(), lending.library())
            files = [stack.enter_context(open(path, "rb")) for path in paths]
            descriptors = [file.fileno() for file in files]
            try:
                status = control.ask(control.connect(self.home.control), request, descriptors)
            except SupervisorGone:
                for file in files:
                    file.seek(0)
                status = control.ask(self._start_supervisor(), request, descriptors)
        places = ", ".join(_url(port, image.serves_http) for port in status["ports"])
        seconds = time.monotonic() - started
        say(f"{self.home.name} version {status['version']} is serving{places and ' at '}{places} ({seconds:.2f} s)")

    def status(self) -> Message:
        status: Message = {"name": self.home.name, "state": "stopped", "version": None, "deployed": None}
        status |= {"restarts": 0, "draining": 0, "pid": None, "supervisor": None, "ports": []}
        try:
            connection = control.connect(self.home.control)
            connection.settimeout(_STATUS_TIMEOUT_SECONDS)
            answer = control.ask(connection, {"command": "status"})
            return {key: answer.get(key, default) for key, default in status.items()}
        except SupervisorGone:
            return status | {"state": "dead" if self.home.control.exists() else "stopped"}
        except TimeoutError:
            raise BuilderError(f"the supervisor of {self.home.name} does not answer") from None

    def is_running(self) -> bool:
        return self.status()["supervisor"] is not None

    def stop(self) -> bool:
        """Whether it was running."""
        with self.home.turn():
            try:
                control.ask(control.connect(self.home.control), {"command": "stop"})
            except SupervisorGone:
                self.home.control.unlink(missing_ok=True)
                return False
            return True

    def untie(self) -> None:
        """End the supervisor that is tied to this process, if there is one, and wait for it."""
        if self._supervisor and self._supervisor.stdin:
            self._supervisor.communicate()

    def _start_supervisor(self) -> socket.socket:
        if self.home.control.exists():
            say(f"the earlier supervisor of {self.home.name} has died; starting afresh")
        self.untie()
        with control.listen(self.home.control) as listener, open(self.home.log, "ab") as log:
            connection = control.connect(self.home.control)
            start = "import sys; sys.path.insert(0, sys.argv.pop(1)); from anoa.deploy.supervisor import main; main()"
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-c", start, PACKAGE.parent, self.home.folder, str(listener.fileno())],
                stdin=subprocess.PIPE if self._is_tied else subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                cwd="/",
                start_new_session=True,
            )
        return connection


def _ready_seconds() -> float:
    text = os.environ.get(_READY_SECONDS) or "30"
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= 24 * 3600:
            return float(text)
    raise BuilderError(f"{_READY_SECONDS} must be a number of seconds, at most a day's, not '{text}'")


def _url(port: Message, serves_http: bool) -> str:
    scheme = "http" if serves_http and port["protocol"] == "tcp" else port["protocol"]
    return f"{scheme}://{port['address']}:{port['host']}"
