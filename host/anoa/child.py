"""Starts processes that cannot outlive the builder, even if it is killed."""

import contextlib
import os
import queue
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import tools

# The builder may have died before setpriv asked for the signal.
_RUN_IF_PARENT_LIVES = '[ "$PPID" = "$0" ] && exec "$@"'


def start_child(command: Sequence[str | Path], **options: Any) -> "subprocess.Popen[bytes]":
    """Like `subprocess.Popen`. The child has a session of its own, so a Ctrl-C reaches only the builder."""
    guard = [tools.require("setpriv"), "--pdeathsig", "KILL", "/bin/sh", "-c", _RUN_IF_PARENT_LIVES, str(os.getpid())]
    started: queue.SimpleQueue[subprocess.Popen[bytes] | Exception] = queue.SimpleQueue()

    # Linux sends the signal when the parent *thread* ends, so each child gets a thread that lives as long as it does.
    def be_parent() -> None:
        try:
            process = subprocess.Popen(
                [*guard, *command], **{"stdin": subprocess.DEVNULL, "start_new_session": True, **options}
            )
        except Exception as error:
            started.put(error)
        else:
            started.put(process)
            with contextlib.suppress(ChildProcessError):
                os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)

    threading.Thread(target=be_parent, daemon=True).start()
    result = started.get()
    if isinstance(result, Exception):
        raise result
    return result
