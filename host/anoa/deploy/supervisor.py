"""The background process that owns one deployment and answers builders.

Its arguments are the deployment's folder and the descriptor of the listening control socket. It finishes what it was
asked whether or not the builder still waits, and ends when it has no version to serve.
"""

import contextlib
import itertools
import os
import shutil
import signal
import socket
import stat
import sys
import threading
import time
import traceback
from pathlib import Path

from ..build import Image
from ..errors import BuilderError
from . import control
from .control import Message
from .deployment import Deployment
from .instance import HUNG_SECONDS, NotReady, Version
from .log import Log
from .state import Home


class Supervisor:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._log = Log(home.log)
        self._deployment = Deployment(self._log, home.relay)
        self._numbers = itertools.count(1)
        self._turn = threading.Lock()
        shutil.rmtree(home.versions, ignore_errors=True)
        threading.excepthook = lambda failure: self._note_fault(failure.exc_value)

    def serve(self, listener: socket.socket) -> None:
        # The first connection is that of the builder which started this process.
        for is_first in itertools.chain([True], itertools.repeat(False)):
            threading.Thread(target=self._serve_request, args=[listener.accept()[0], is_first], daemon=True).start()

    def stop(self) -> None:
        with self._turn:
            self._close()
            os._exit(0)

    def _serve_request(self, connection: socket.socket, is_first: bool) -> None:
        with connection, contextlib.ExitStack() as resources:
            try:
                request, files = control.receive(connection, resources)
            except ConnectionError:
                if is_first:
                    self.stop()
                return
            if request["command"] == "status":
                _answer(connection, self._status())
                return
            with self._turn:
                answer = self._change(request, files)
                is_over = not self._deployment.version
                if is_over:
                    self._close()
                _answer(connection, answer)
                if is_over:
                    os._exit(0)

    def _status(self) -> Message:
        return {**self._deployment.status(), "supervisor": os.getpid()}

    def _change(self, request: Message, files: list[int]) -> Message:
        try:
            # Every format has this request, so that any builder can stop any supervisor.
            if request["command"] == "stop":
                self._deployment.stop()
            elif request["format"] != control.FORMAT or not control.knows(request["settings"]):
                raise BuilderError("it was started by another version of Anoa; --stop it, then deploy again")
            else:
                self._deployment.replace(self._keep(request, files), request["stop_first"])
        except (BuilderError, OSError) as error:
            return {"error": self._explain(error)}
        except Exception as fault:
            self._note_fault(fault)
            return {"error": f"the supervisor failed: {fault!r}; see --logs"}
        return self._status()

    def _explain(self, error: Exception) -> str:
        text = f"{self._home.name} was not deployed: {error}"
        if isinstance(error, NotReady) and error.last_output:
            text += f"\nIts last output:\n{error.last_output}"
        if self._deployment.version:
            text += f"\nVersion {self._deployment.version.number} is {self._deployment.status()['state']}."
        return text

    def _keep(self, request: Message, files: list[int]) -> Version:
        """Copy the version's files: a restart needs them, whatever has become of the build cache."""
        number = next(self._numbers)
        folder = self._home.versions / str(number)
        folder.mkdir(parents=True)
        image, symbols = copies = folder / "image", folder / "symbols"
        try:
            for descriptor, copy in zip(files, copies, strict=True):
                with open(descriptor, "rb", closefd=False) as source, open(copy, "wb") as target:
                    shutil.copyfileobj(source, target)
        except OSError:
            shutil.rmtree(folder)
            raise
        kept = Image(request["program"], image, symbols, has_network=request["has_network"])
        settings = control.settings_from(request["settings"])
        # The builders of earlier releases do not send this one.
        hung_seconds = request.get("hung_seconds", HUNG_SECONDS)
        return Version(number, kept, settings, request["ready_seconds"], time.time(), hung_seconds)

    def _close(self) -> None:
        self._deployment.stop()
        shutil.rmtree(self._home.versions, ignore_errors=True)
        self._home.relay.unlink(missing_ok=True)
        self._log.note("stopped")
        # A socket that is left behind marks a supervisor that died.
        self._home.control.unlink(missing_ok=True)

    def _note_fault(self, fault: BaseException | None) -> None:
        self._log.note("".join(traceback.format_exception(fault)).rstrip())


def _answer(connection: socket.socket, answer: Message) -> None:
    with contextlib.suppress(ConnectionError):
        control.send(connection, answer)


def main() -> None:
    supervisor = Supervisor(Home(Path(sys.argv[1])))

    def stop_when_input_ends() -> None:
        os.read(0, 1)
        supervisor.stop()

    # A builder that runs in the foreground ties the deployment to its own life with a pipe.
    if stat.S_ISFIFO(os.fstat(0).st_mode):
        threading.Thread(target=stop_when_input_ends, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=supervisor.stop).start())
    supervisor.serve(socket.socket(fileno=int(sys.argv[2])))
