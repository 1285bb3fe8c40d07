"""What goes into a build, and what comes out."""

from pathlib import Path
from typing import NamedTuple


class Program(NamedTuple):
    source: Path
    include_folders: tuple[Path, ...] = ()
    embeds: tuple[str, ...] = ()  # FOLDER:GUEST
    debug: bool = False
    profile: bool = False
    vsock: bool = False
    libraries: tuple[str, ...] = ()  # that it opens at run time


class Image(NamedTuple):
    name: str
    path: Path  # stripped: this is what boots
    symbols: Path  # the same with symbols and DWARF
    sources: tuple[Path, ...] = ()  # the user's files that went into it
    has_network: bool = False
    serves_http: bool = False
