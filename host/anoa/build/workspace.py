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

from .. import tools
from ..paths import PASCAL_SUFFIXES, ROOT, cache_folder, digest, library_folders
from . import ppu, spelling
from .linker import ORIGIN_OF_LAYER

# A file's times come from a clock that lags by up to a scheduler tick.
_CLOCK_LAG_NS = 10_000_000
_STATE = "state.json"


class Library:
    """Anoa's own sources, and the cache of their compiled units that all programs share."""

    def __init__(self, flags: Sequence[str]) -> None:
        self.folders = library_folders()
        files = sorted(entry.path for folder in self.folders for entry in os.scandir(folder) if entry.is_file())
        self.sources = {path: path.read_bytes() for path in map(Path, files)}
        self.units = {path.stem for path in self.sources if path.suffix == ".pas"}
        units = (path for path in self.sources if path.suffix == ".pas")
        self.origins = {path.stem: ORIGIN_OF_LAYER[path.parts[len(ROOT.parts)]] for path in units}
        self._flags = flags
        times = [os.stat(file).st_mtime_ns for file in files]
        self.version = digest(files, times, flags, tools.toolchain.identity(), *self.sources.values())

    def exchange(self, workspace: Path) -> None:
        """Give the workspace the compiled units that it lacks, and keep those that are new."""
        with cache_folder("library", self._flags) as folder:
            shared = folder / self.version
            if not shared.exists():
                for outdated in folder.iterdir():
                    shutil.rmtree(outdated)
                shared.mkdir()
            ours, theirs = self._compiled_in(workspace), self._compiled_in(shared)
            _copy_units(theirs - ours, shared, workspace)
            _copy_units(ours - theirs, workspace, shared)

    def _compiled_in(self, folder: Path) -> set[str]:
        return {name[:-4] for name in os.listdir(folder) if name.endswith(".ppu")} & self.units


def _copy_units(units: Iterable[str], source: Path, target: Path) -> None:
    for unit in units:
        # The .ppu comes last and whole, since it vouches for the object.
        shutil.copy2(source / f"{unit}.o", target)
        shutil.copy2(source / f"{unit}.ppu", target / "partial")
        (target / "partial").replace(target / f"{unit}.ppu")


class Workspace:
    """Besides the units, it remembers the user's source files and the last choice of drivers and glue."""

    def __init__(self, folder: Path, library: Library, user_folders: Sequence[Path]) -> None:
        self.folder = folder
        self._library = library
        self._started = time.time_ns() - _CLOCK_LAG_NS
        names = [sorted(os.listdir(path)) for path in user_folders]
        # Units that the user compiled for Linux must not be taken for ours.
        self.has_foreign_units = any(name.endswith(".ppu") for listing in names for name in listing)
        # A new file may hide one that comes later in the search path.
        suffixes = (*PASCAL_SUFFIXES, ".inc")
        visible = [[name for name in listing if name.lower().endswith(suffixes)] for listing in names]
        self._visible = [path / name for path, listing in zip(user_folders, visible, strict=True) for name in listing]
        self._version = digest(library.version, self._visible)
        # A program with its own copy of one of Anoa's units can neither use the shared cache nor add to it.
        self._is_sharing = library.units.isdisjoint(path.stem.lower() for path in self._visible)
        self._digests: dict[str, str] = {}
        self.chosen: set[str] = set()
        self.needs: set[str] = set()
        self._load()

    @property
    def sources(self) -> list[Path]:
        return [Path(name) for name in self._digests]

    def _load(self) -> None:
        try:
            state = json.loads((self.folder / _STATE).read_bytes())
        except (OSError, ValueError):
            state = {}
        if state.get("version") == self._version:
            # Without this file the next builder starts afresh, as it must if this one is killed half-way.
            (self.folder / _STATE).unlink()
            self._digests, self.chosen, self.needs = state["digests"], set(state["chosen"]), set(state["needs"])
            self._remove_stale_units()
        else:
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir()
            spelling.make_aliases(self.folder, self._visible)
            self.share_library()

    def share_library(self) -> None:
        if self._is_sharing:
            self._library.exchange(self.folder)

    def _remove_stale_units(self) -> None:
        changed = {Path(name).name.lower() for name, known in self._digests.items() if self._digest(name) != known}
        unchanged = self._library.units if self._is_sharing else set()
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
            if path not in self._library.sources and path.parent != self.folder:
                content = self._digest(str(path))
                saved_meanwhile = not path.exists() or path.stat().st_ctime_ns >= self._started
                self._digests[str(path)] = "unknown" if saved_meanwhile else content

    def save(self) -> None:
        digests = {name: known for name, known in self._digests.items() if os.path.exists(name)}
        state = {"version": self._version, "digests": digests, "chosen": [*self.chosen], "needs": [*self.needs]}
        (self.folder / _STATE).write_text(json.dumps(state))
