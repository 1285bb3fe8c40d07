"""Lets `uses cart` find Cart.pas, as it does on Windows and macOS.

On Linux the compiler tries a name as written, in lower case and in upper case. So each of the user's files whose name
is not in lower case gets a link that is, in a folder that is searched last.
"""

import contextlib
from collections.abc import Iterable
from pathlib import Path

ALIASES = "lower-case-names"


def make_aliases(unit_folder: Path, files: Iterable[Path]) -> None:
    """Of files that differ only in letter case, the first is taken."""
    (unit_folder / ALIASES).mkdir()
    for file in files:
        if file.name != file.name.lower():
            with contextlib.suppress(FileExistsError):
                (unit_folder / ALIASES / file.name.lower()).symlink_to(file)


def original(path: Path) -> Path:
    """The user's own file, for a path that a tool has named."""
    return path.readlink() if path.parent.name == ALIASES and path.is_symlink() else path
