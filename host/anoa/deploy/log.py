"""A deployment's log: its guests' output and the supervisor's notes, in two files of bounded size."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

FILE_LIMIT = 4 << 20
_LONGEST_LINE = 1 << 16
_POLL_SECONDS = 0.1


def _older(path: Path) -> Path:
    return path.with_suffix(".1")


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


class Log:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()

    def write(self, data: bytes) -> None:
        # A full disk must not stop the service.
        with self._lock, contextlib.suppress(OSError):
            if self._path.exists() and self._path.stat().st_size + len(data) > FILE_LIMIT:
                self._path.replace(_older(self._path))
            with open(self._path, "ab") as file:
                file.write(data)

    def note(self, text: str) -> None:
        self.write(os.fsencode(f"anoa: {timestamp(time.time())} {text}\n"))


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
