"""A program's folder of compiled units, kept true to the sources from one build to the next.

The compiler's own check is not enough: it compares times in whole seconds, and overlooks a changed inline
routine or generic in another unit. Nor is it safe: when it recompiles a unit that it has begun to load, others keep
pointers into the old one, and it may end in an internal error. So its check is off (-Ur), and stale units are found
here, by content, and removed together with their users.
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

    def __init__(self, cache: Path, library: Library, files: Sequence[Sequence[Path]], named: Sequence[str]) -> None:
        """`files` are those in the program's folders and then in each package's; `named` follow `in` in the program."""
        self.folder = cache / _UNITS
        self.aliases = [Path(spelling.ALIASES, str(index)) for index in range(len(files))]
        user_files = [path for group in files for path in group]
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
        visible = [[path for path in group if path.suffix not in (".ppu", ".o")] for group in files]
        self._version = digest(library.version, visible, named)
        state = _read_state(self.folder)
        if state.get("version") == self._version:
            # Without this file the next builder starts afresh, as it must if this one is killed half-way.
            (self.folder / _STATE).unlink()
            self._digests, self.chosen = state["digests"], set(state["chosen"])
            self._remove_stale_units()
        else:
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir()
            for aliases, group in zip(self.aliases, visible, strict=True):
                spelling.make_aliases(self.folder / aliases, group)
            library.provide(self.folder)

    @staticmethod
    def last_sources(cache: Path) -> list[Path]:
        return [Path(name) for name in _read_state(cache / _UNITS).get("digests", ())]

    @staticmethod
    def forget(cache: Path) -> None:
        (cache / _UNITS / _STATE).unlink(missing_ok=True)

    @property
    def sources(self) -> list[Path]:
        return [Path(name) for name in self._digests]

    def share_library(self) -> None:
        self._library.exchange(self.folder)

    def _remove_stale_units(self) -> None:
        changed = {Path(name).name.lower() for name, known in self._digests.items() if self._digest(name) != known}
        if self.has_foreign_units:
            # The compiler may meet one of those first, and then compiles its source whatever lies here.
            changed = {path.name.lower() for path in self.sources}
        units = self._read_units()
        _remove([path for path, unit in units.items() if unit.sources & changed], units)

    def remove_inconsistent_units(self) -> bool:
        """Whether there were any.

        Where units use each other, one may be written before another's interface is final, or the run may fail between
        the two. The next run would recompile just a part of the cycle.
        """
        units = self._read_units()
        checksums = {path.stem.lower(): unit.checksums for path, unit in units.items()}
        own = {path.stem.lower() for path in self.sources if path.suffix.lower() in (".pas", ".pp")}
        inconsistent = [
            path
            for path, unit in units.items()
            if any(checksums.get(name) != expected for name, expected in unit.uses.items() if name in own)
        ]
        _remove(inconsistent, units)
        return bool(inconsistent)

    def _read_units(self) -> dict[Path, ppu.CompiledUnit]:
        unchanged = self._library.origins if self._library.is_shared else {}
        return {path: ppu.read_unit(path) for path in self.folder.glob("*.ppu") if path.stem not in unchanged}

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


def _remove(stale: Sequence[Path], units: dict[Path, ppu.CompiledUnit]) -> None:
    """These units and, however indirectly, their users."""
    while stale:
        for path in stale:
            path.unlink()
            del units[path]
        removed = {path.stem.lower() for path in stale}
        stale = [path for path, unit in units.items() if not removed.isdisjoint(unit.uses)]


def _read_state(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / _STATE).read_bytes()))
    except (OSError, ValueError):
        return {}
