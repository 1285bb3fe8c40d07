"""Lets `uses cart` find Cart.pas, as it does on Windows and macOS.

On Linux the compiler tries a name as written, in lower case and in upper case. So each of the user's files whose name
is not in lower case gets a link that is, in a folder that is searched last.
"""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

ALIASES = "aliases"


def make_aliases(folder: Path, files: Iterable[Path]) -> None:
    """The folder lies in one called ALIASES. Of files that differ only in letter case, the first is taken."""
    folder.mkdir(parents=True)
    for file in files:
        if file.name != file.name.lower():
            with contextlib.suppress(FileExistsError):
                (folder / file.name.lower()).symlink_to(file)


def original(path: Path) -> Path:
    """The user's own file, for a path that a tool has named."""
    return path.readlink() if path.parent.parent.name == ALIASES and path.is_symlink() else path


def as_written(start: Path, text: str) -> Path:
    """For a path that may come from Windows."""
    return Path(os.path.normpath(start / text.replace("\\", "/")))


def locate(start: Path, text: str) -> Path:
    """The same, with each part in the letter case that it has on the disk. The path need not exist."""
    path = Path("/")
    for part in as_written(start, text).parts[1:]:
        namesakes = []
        if not os.path.exists(path / part):
            with contextlib.suppress(OSError):
                namesakes = [name for name in os.listdir(path) if name.lower() == part.lower()]
        path /= min(namesakes, default=part)
    return path
