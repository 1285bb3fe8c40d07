"""A client of the QEMU Machine Protocol."""

import itertools
import json
import socket
import threading
from collections.abc import Sequence
from typing import Any

from ..errors import BuilderError

_TIMEOUT_SECONDS = 30


class Monitor:
    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(_TIMEOUT_SECONDS)
        self._connection = connection
        self._unread = b""
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._is_negotiated = False

    def call(self, command: str, descriptors: Sequence[int] = (), /, **arguments: object) -> Any:
        """Run a command, from any thread. Raises OSError if QEMU has ended, or does not answer in time."""
        with self._lock:
            if not self._is_negotiated:
                self._is_negotiated = True
                self._exchange("qmp_capabilities", {})
            return self._exchange(command, arguments, descriptors)

    def human(self, command_line: str) -> str:
        """Run a command that only the human monitor has."""
        return str(self.call("human-monitor-command", **{"command-line": command_line}))

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _exchange(self, command: str, arguments: dict[str, object], descriptors: Sequence[int] = ()) -> Any:
        if descriptors:
            socket.send_fds(self._connection, [b" "], descriptors)
        number = next(self._numbers)
        self._connection.sendall(json.dumps({"execute": command, "arguments": arguments, "id": number}).encode())
        # The others are events, and late replies to commands that have timed out.
        while (reply := self._receive()).get("id") != number:
            pass
        if "error" in reply:
            raise BuilderError(f"QEMU refused {command}: {reply['error']['desc']}")
        return reply["return"]

    def _receive(self) -> Any:
        """Not through `makefile`, whose file is of no use after a timeout."""
        while b"\n" not in self._unread:
            if not (data := self._connection.recv(1 << 16)):
                raise ConnectionResetError("QEMU has ended")
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)
