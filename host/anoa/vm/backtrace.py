"""Adds routine, file and line to the bare addresses of a guest's backtraces."""

import functools
import os
import re
from collections.abc import Callable

_REMEMBERED_FRAMES = 1 << 16
_FRAME = re.compile(rb"^  \$([0-9A-Fa-f]{16})(?=\r?\n)", re.MULTILINE)
_START_OF_FRAME = re.compile(rb"(?:  ?|  \$[0-9A-Fa-f]{0,16}\r?)")


class BacktraceFilter:
    """Passes a stream on at once, holding back only what may become a frame's line."""

    def __init__(self, describe: Callable[[int], str], write: Callable[[bytes], None]) -> None:
        # A service that logs the same exception for each request must not wait for the look-ups each time.
        self._describe = functools.lru_cache(_REMEMBERED_FRAMES)(describe)
        self._write = write
        self._held = b""
        self._is_mid_line = False

    def feed(self, data: bytes) -> None:
        rest_of_line = b""
        if self._is_mid_line:
            line, newline, data = data.partition(b"\n")
            rest_of_line = line + newline
            self._is_mid_line = not newline
        lines, newline, self._held = (self._held + data).rpartition(b"\n")
        ready = rest_of_line + _FRAME.sub(self._annotated, lines + newline)
        if self._held and not _START_OF_FRAME.fullmatch(self._held):
            ready, self._held, self._is_mid_line = ready + self._held, b"", True
        if ready:
            self._write(ready)

    def flush(self) -> None:
        if self._held:
            self._write(self._held)
            self._held = b""

    def _annotated(self, frame: re.Match[bytes]) -> bytes:
        return (frame[0] + b"  " + os.fsencode(self._describe(int(frame[1], 16)))).rstrip()
