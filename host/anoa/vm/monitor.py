"""A client of the QEMU Machine Protocol."""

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
        self._replies = connection.makefile("rb")
        self._lock = threading.Lock()
        self._is_negotiated = False

    def call(self, command: str, descriptors: Sequence[int] = (), /, **arguments: object) -> Any:
        """Run a command, from any thread. Raises OSError if QEMU has ended."""
        with self._lock:
            if not self._is_negotiated:
                self._exchange("qmp_capabilities", {})
                self._is_negotiated = True
            return self._exchange(command, arguments, descriptors)

    def human(self, command_line: str) -> str:
        """Run a command that only the human monitor has."""
        return str(self.call("human-monitor-command", **{"command-line": command_line}))

    def close(self) -> None:
        with self._lock:
            self._replies.close()
            self._connection.close()

    def _exchange(self, command: str, arguments: dict[str, object], descriptors: Sequence[int] = ()) -> Any:
        if descriptors:
            socket.send_fds(self._connection, [b" "], descriptors)
        self._connection.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
        for line in self._replies:
            reply = json.loads(line) if line.endswith(b"\n") else {}
            if "return" in reply:
                return reply["return"]
            if "error" in reply:
                raise BuilderError(f"QEMU refused {command}: {reply['error']['desc']}")
        raise ConnectionResetError("QEMU has ended")
