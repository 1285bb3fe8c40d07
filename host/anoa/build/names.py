"""Finds the names that a program takes for its own units and include files, so that Anoa's can keep clear of them."""

import contextlib
import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ..paths import PASCAL_SUFFIXES, library_folders

_SEARCHED_SUFFIXES = (*PASCAL_SUFFIXES, ".inc", ".ppu", ".o")
_DECLARATION = re.compile(
    r"""\{\$unitpath\s+(?P<folders>[^}]*)\}
      | \{[^}]*\} | \(\*.*?\*\) | //[^\n]* | '[^'\n]*'
      | \bprogram\s+(?P<program>[\w.]+)
      | (?<![\w.])(?P<unit>[\w.]+)\s+in\s*'(?P<file>[^'\n\0]*)'""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_MAY_DECLARE = re.compile(rb"unitpath|program\s|\sin\s*'")


def files_in(folders: Iterable[Path]) -> list[Path]:
    """The user's files that the compiler may take from these folders."""
    anoa = set(library_folders())
    own = (folder for folder in folders if folder.resolve() not in anoa)
    paths = (folder / name for folder in own for name in sorted(os.listdir(folder)))
    return [path for path in paths if path.name.lower().endswith(_SEARCHED_SUFFIXES)]


def of_files(files: Iterable[Path]) -> set[str]:
    """In lower case: a unit's name, or the whole name of any other file."""
    return {path.stem.lower() if path.suffix.lower() in PASCAL_SUFFIXES else path.name.lower() for path in files}


def declared_in(sources: Iterable[Path]) -> set[str]:
    """Names that the program's folders do not show: by `program NAME`, `uses NAME in 'FILE'` and {$unitpath}."""
    names = set()
    for source in sources:
        with contextlib.suppress(OSError, ValueError):
            if _MAY_DECLARE.search((text := source.read_bytes()).lower()):
                for found in _DECLARATION.finditer(os.fsdecode(text)):
                    if name := found["program"] or found["unit"]:
                        names.add(name.lower())
                    elif found["folders"]:
                        names |= _in_unit_path(found["folders"], source.parent)
    return names


def unit_files(source: Path) -> list[str]:
    """Each FILE of `uses NAME in 'FILE'`, under whatever condition it stands."""
    with contextlib.suppress(OSError):
        return [found["file"] for found in _DECLARATION.finditer(os.fsdecode(source.read_bytes())) if found["file"]]
    return []


def _in_unit_path(text: str, start: Path) -> set[str]:
    parts = (part.strip(" '").replace("\\", "/") for part in re.split("[;:]", text))
    folders = (start / match for part in parts for match in glob.glob(part, root_dir=start))
    return of_files(files_in(folder for folder in folders if folder.is_dir()))
