"""A program's folder of compiled units, kept true to the sources from one build to the next.

The compiler's own check is not enough: it compares times in whole seconds, and overlooks a changed inline
routine or generic in another unit. So stale units are found here, by content, and removed.
"""

import json
import os
import shutil
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..paths import digest
from . import ppu, spelling
from .library import Library

# A file's times come from a clock that lags by up to a scheduler tick.
_CLOCK_LAG_NS = 10_000_000
_UNITS = "units"
_STATE = "state.json"


class Workspace:
    """Besides the units, it remembers the user's source files and the last choice of optional units."""

    def __init__(self, cache: Path, library: Library, user_files: Sequence[Path]) -> None:
        self.folder = cache / _UNITS
        # Units that the user compiled for Linux must not be taken for ours.
        self.has_foreign_units = any(path.suffix == ".ppu" for path in user_files)
        # For {$link FILE}, the compiler takes the object of Anoa's unit of that name instead.
        objects = (path for path in user_files if path.suffix == ".o" and path.stem in library.origins)
        self.hidden_objects = [path for path in objects if path.with_suffix(".ppu") not in user_files]
        self.chosen: set[str] = set()
        self._library = library
        self._started = time.time_ns() - _CLOCK_LAG_NS
        self._digests: dict[str, str] = {}
        # A new file may hide one that comes later in the search path.
        visible = [path for path in user_files if path.suffix not in (".ppu", ".o")]
        self._version = digest(library.version, visible)
        state = _read_state(self.folder)
        if state.get("version") == self._version:
            # Without this file the next builder starts afresh, as it must if this one is killed half-way.
            (self.folder / _STATE).unlink()
            self._digests, self.chosen = state["digests"], set(state["chosen"])
            self._remove_stale_units()
        else:
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir()
            spelling.make_aliases(self.folder, visible)
            library.provide(self.folder)

    @staticmethod
    def last_sources(cache: Path) -> list[Path]:
        return [Path(name) for name in _read_state(cache / _UNITS).get("digests", ())]

    @property
    def sources(self) -> list[Path]:
        return [Path(name) for name in self._digests]

    def share_library(self) -> None:
        self._library.exchange(self.folder)

    def _remove_stale_units(self) -> None:
        changed = {Path(name).name.lower() for name, known in self._digests.items() if self._digest(name) != known}
        unchanged = self._library.origins if self._library.is_shared else {}
        units = {path: ppu.read_unit(path) for path in self.folder.glob("*.ppu") if path.stem not in unchanged}
        stale = [path for path, unit in units.items() if unit.sources & changed]
        while stale:
            for path in stale:
                path.unlink()
                del units[path]
            removed = {path.stem.lower() for path in stale}
            stale = [path for path, unit in units.items() if unit.uses & removed]

    @staticmethod
    def _digest(name: str) -> str:
        try:
            return digest(Path(name).read_bytes())
        except OSError:
            return "missing"

    def note_sources(self, sources: Iterable[Path]) -> None:
        """Record the user's files that the compiler has just read."""
        for path in sources:
            if path not in self._library.sources and self.folder not in path.parents:
                content = self._digest(str(path))
                saved_meanwhile = not path.exists() or path.stat().st_ctime_ns >= self._started
                self._digests[str(path)] = "unknown" if saved_meanwhile else content

    def save(self) -> None:
        digests = {name: known for name, known in self._digests.items() if os.path.exists(name)}
        state = {"version": self._version, "digests": digests, "chosen": [*self.chosen]}
        (self.folder / _STATE).write_text(json.dumps(state))


def _read_state(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / _STATE).read_bytes()))
    except (OSError, ValueError):
        return {}
