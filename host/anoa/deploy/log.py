"""A deployment's log: its guests' output and the supervisor's notes, in two files of bounded size."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ..errors import message_line

FILE_LIMIT = 4 << 20
_LONGEST_LINE = 1 << 16
_POLL_SECONDS = 0.1


def _older(path: Path) -> Path:
    return path.with_suffix(".1")


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _note(text: str) -> bytes:
    return message_line(f"{timestamp(time.time())} {text}")


class Log:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._lost_lines = 0
        self._cause = ""

    def write(self, lines: bytes) -> None:
        """A full disk must not stop the service: the lines are lost, and the log says so when it has room again."""
        with self._lock:
            notice = _note(f"{self._lost_lines} lines were dropped: {self._cause}") if self._lost_lines else b""
            try:
                self._append(notice + lines)
                self._lost_lines = 0
            except OSError as error:
                self._lost_lines += lines.count(b"\n")
                self._cause = str(error.strerror)

    def note(self, text: str) -> None:
        self.write(_note(text))

    def _append(self, data: bytes) -> None:
        """All of it or nothing."""
        if self._path.exists() and self._path.stat().st_size + len(data) > FILE_LIMIT:
            self._path.replace(_older(self._path))
        with open(self._path, "ab", buffering=0) as file:
            size = file.tell()
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError:
                file.truncate(size)
                raise


class Lines:
    """Passes a stream on in whole lines, so that those of two guests do not mix."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self._rest = b""

    def feed(self, data: bytes) -> None:
        whole, end, self._rest = (self._rest + data).rpartition(b"\n")
        if end:
            self._write(whole + end)
        if len(self._rest) > _LONGEST_LINE:
            self.flush()

    def flush(self) -> None:
        if self._rest:
            self.feed(b"\n")


class Reader:
    """Keeps its place in a log, also when the writer starts a new file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = self._offset = 0

    def read(self) -> bytes:
        """What has been written since the last call; at first, all that is kept."""
        with contextlib.ExitStack() as stack:
            files = {}
            # The newer one first: if it is renamed in between, it is found twice instead of missed.
            for path in (self._path, _older(self._path)):
                with contextlib.suppress(FileNotFoundError):
                    file = stack.enter_context(open(path, "rb"))
                    files[os.fstat(file.fileno()).st_ino] = file
            unread = b""
            for identity, file in reversed(files.items()):
                if identity == self._file and self._offset <= os.fstat(file.fileno()).st_size:
                    unread = b""
                    file.seek(self._offset)
                unread += file.read()
            for identity, file in list(files.items())[:1]:
                self._file, self._offset = identity, file.tell()
            return unread

    def follow(self, goes_on: Callable[[], bool]) -> Iterator[bytes]:
        while goes_on():
            yield self.read()
            time.sleep(_POLL_SECONDS)
        yield self.read()
