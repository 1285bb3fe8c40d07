"""Moves a running deployment under its unit, in steps that lose nothing wherever they are cut off.

No process can be moved into a unit, and a supervisor outside one removes its files as it stops. So the builder saves
the version apart from those, and the unit's supervisor does the rest: at once, or at the next boot.
"""

import contextlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from . import control
from .control import Message
from .state import Home, sync
from .store import Store


def prepare(home: Home, request: Message, files: Sequence[int], status: Message, relay: Path) -> None:
    """Save the version that was deployed by this request, and has this status."""
    draft = home.handover.with_suffix(".draft")
    store = Store(draft, last_number=status["version"] - 1)
    store.clear()
    version = store.add({**request, "former_ports": status["ports"]}, files)
    sync(Path(shutil.copy(relay, draft / home.relay.name)))
    store.save(version, version.former_ports)
    shutil.rmtree(home.handover, ignore_errors=True)
    draft.rename(home.handover)
    sync(home.folder)


def complete(home: Home) -> None:
    """If one is prepared: stop the supervisor outside the unit, and put the saved files in the place of its own."""
    if not home.handover.exists():
        return
    with contextlib.suppress(control.SupervisorGone):
        control.ask(control.connect(home.control), {"command": "stop"})
    with contextlib.suppress(FileNotFoundError):
        (home.handover / home.relay.name).replace(home.relay)
    shutil.rmtree(home.versions, ignore_errors=True)
    home.handover.rename(home.versions)
    sync(home.folder)


def cancel(home: Home) -> None:
    for folder in (home.handover, home.handover.with_suffix(".draft")):
        shutil.rmtree(folder, ignore_errors=True)
