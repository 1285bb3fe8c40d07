"""Notices when one of a program's files is saved.

It polls, which also works for editors that save by renaming, and on shared folders that send no notifications.
"""

import os
import time
from collections.abc import Callable, Collection
from pathlib import Path

_POLL_SECONDS = 0.02
# A file's times come from a clock that lags by up to a scheduler tick.
_CLOCK_LAG_NS = 10_000_000

Snapshot = list[tuple[int, int, int] | None]


def _snapshot(paths: Collection[Path]) -> Snapshot:
    """Sleeps first: for ten times as long as it then takes, if there are very many files."""
    time.sleep(max(_POLL_SECONDS, len(paths) / 20_000))
    snapshot: Snapshot = []
    for path in paths:
        try:
            facts = os.stat(path)
            snapshot.append((facts.st_ctime_ns, facts.st_size, facts.st_ino))
        except OSError:
            snapshot.append(None)
    return snapshot


def await_save(paths: Collection[Path], since_ns: int, goes_on: Callable[[], bool]) -> None:
    """Return when a file has changed since that time and all have been left alone for a moment, or not `goes_on`."""
    known = latest = _snapshot(paths)
    if not any(facts and since_ns - _CLOCK_LAG_NS <= facts[0] <= time.time_ns() for facts in known):
        while latest == known and goes_on():
            latest = _snapshot(paths)
    while (newer := _snapshot(paths)) != latest:
        latest = newer
