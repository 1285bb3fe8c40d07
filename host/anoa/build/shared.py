"""Finds the shared libraries that a program needs, as ld and ld.so would, and lays them out for the guest.

In the guest they all lie in libc's folder, which the loader searches by default. So no cache or run path is needed.
"""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from ..errors import BuilderError
from . import elf

LOADER = Path("/lib64/ld-linux-x86-64.so.2")
_LIBC = "libc.so.6"
# glibc opens it to unwind a thread that exits or is cancelled, and aborts without it.
_UNWINDER = "libgcc_s.so.1"
_SYSTEM_FOLDERS = (
    "/usr/local/lib/x86_64-linux-gnu",
    "/usr/local/lib",
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib64",
    "/usr/lib64",
    "/lib",
    "/usr/lib",
)


class Libraries:
    """The libraries of one image."""

    def __init__(self, own_folders: Sequence[Path]) -> None:
        self._folders = [*own_folders, *map(Path, _SYSTEM_FOLDERS)]
        self.files: dict[PurePosixPath, Path] = {PurePosixPath(LOADER): LOADER}
        self.links: dict[PurePosixPath, PurePosixPath] = {}
        self._folder = PurePosixPath(self._find(_LIBC, self._folders).parent.resolve())
        self.links[self._folder / LOADER.name] = PurePosixPath(LOADER)
        self.libc = self.add(_LIBC)
        self.add(_UNWINDER)

    def add(self, name: str) -> Path:
        """Take a library by its short name, file name or path, with all that it needs."""
        if "/" not in name and not re.search(r"\.so($|\.)", name):
            name = f"lib{name.removeprefix('lib')}.so"
        path = self._find(name, self._folders)
        self._take(path, os.path.basename(name))
        return path

    def _take(self, path: Path, name: str) -> None:
        dynamic = elf.dynamic_section(path)
        assert dynamic
        place = self._folder / (dynamic.soname or path.name)
        if name != place.name:
            self.links[self._folder / name] = place
        if place in self.files or place in self.links:
            return
        self.files[place] = path
        run_path = [Path(re.sub(r"\$(ORIGIN|\{ORIGIN\})", lambda _: str(path.parent), p)) for p in dynamic.run_path]
        for needed in dynamic.needed:
            self._take(self._find(needed, [*run_path, *self._folders]), needed)

    @staticmethod
    def _find(name: str, folders: Iterable[Path]) -> Path:
        for folder in folders:
            for path in _candidates(folder / name):
                if elf.dynamic_section(path):
                    return path
        raise BuilderError(f"the library {name} is not installed")


def _candidates(path: Path) -> Iterable[Path]:
    """Only a -dev package brings the name without a version. The newest version stands in for it."""
    yield path
    if path.name.endswith(".so") and path.parent.is_dir():
        pattern = re.compile(re.escape(path.name) + r"((?:\.\d+)+)")
        versions = (match[1] for match in map(pattern.fullmatch, os.listdir(path.parent)) if match)
        for version in sorted(versions, key=lambda text: [-int(part) for part in text[1:].split(".")]):
            yield path.with_name(path.name + version)
