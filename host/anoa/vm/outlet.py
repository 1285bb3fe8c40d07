"""One of the builder's output streams, written by a thread of its own so that a stalled reader holds up nobody else.

The queue needs no limit: the guest sends only a window's worth beyond what it has had receipts for.
"""

import os
import select
import threading
import time
from collections import deque
from collections.abc import Callable

_RETRY_SECONDS = 0.2


class Outlet:
    def __init__(self, descriptor: int, name: str) -> None:
        self.name = name
        self.backlog = 0  # bytes not yet written
        self.discarded = 0
        self.failure: OSError | None = None  # of the latest write, which is tried again and again
        self._descriptor = descriptor
        self._queue: deque[bytes | Callable[[], None]] = deque()
        self._changed = threading.Condition()
        self._progress_at = time.monotonic()
        self._is_abandoned = False
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def stalled_seconds(self) -> float:
        return time.monotonic() - self._progress_at if self.backlog else 0

    def write(self, data: bytes) -> None:
        with self._changed:
            if self._is_abandoned:
                self.discarded += len(data)
            elif data:
                if not self.backlog:
                    self._progress_at = time.monotonic()
                self.backlog += len(data)
                self._queue.append(data)
                self._changed.notify_all()

    def when_written(self, action: Callable[[], None]) -> None:
        """Call it once all that came before has been written. It must not wait."""
        with self._changed:
            if self._queue:
                self._queue.append(action)
            else:
                action()

    def wait_until_written(self, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self.backlog, timeout)

    def abandon(self) -> None:
        """Discard what is queued, and all that follows."""
        with self._changed:
            self._is_abandoned = True
            self.discarded += self.backlog
            self._advance(self.backlog)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.backlog)
                piece = self._next_piece()
            try:
                count = os.write(self._descriptor, piece)
            except BlockingIOError:
                select.select([], [self._descriptor], [])
            except OSError as error:
                self.failure = error
                time.sleep(_RETRY_SECONDS)
            else:
                with self._changed:
                    self.failure, self._progress_at = None, time.monotonic()
                    self._advance(min(count, self.backlog))

    def _next_piece(self) -> bytes:
        """No more than a pipe takes at once, so that a slow reader's progress shows."""
        piece = b""
        for item in self._queue:
            if not isinstance(item, bytes) or (piece and len(piece) + len(item) > select.PIPE_BUF):
                break
            piece += item
        return piece

    def _advance(self, count: int) -> None:
        self.backlog -= count
        while self._queue:
            item = self._queue.popleft()
            if not isinstance(item, bytes):
                item()
            elif len(item) > count:
                self._queue.appendleft(item[count:])
                break
            else:
                count -= len(item)
        self._changed.notify_all()
