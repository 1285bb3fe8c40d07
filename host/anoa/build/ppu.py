"""Reads what a compiled unit depends on from its .ppu file (the format is in the compiler's entfile.pas)."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_HEADER_SIZE = 40
_ENTRY = struct.Struct("<IBB")
_MAIN_ENTRY = 1
_SOURCE_FILES = 2
_USED_UNITS = 3
_SHARED_LIBRARIES = 10
_END_OF_IMPLEMENTATION = 253


class CompiledUnit(NamedTuple):
    sources: set[str]  # file names in lower case, without their folders
    uses: set[str]
    shared_libraries: set[str]


def _names(entry: bytes, trailer_size: int) -> Iterator[str]:
    """Each item of such an entry is a counted string and a trailer of times, checksums or flags."""
    position = 0
    while position < len(entry):
        end = position + 1 + entry[position]
        yield os.fsdecode(entry[position + 1 : end]).lower()
        position = end + trailer_size


def read_unit(path: Path) -> CompiledUnit:
    data = path.read_bytes()
    unit = CompiledUnit(set(), set(), set())
    position = _HEADER_SIZE
    while position + _ENTRY.size <= len(data):
        size, level, kind = _ENTRY.unpack_from(data, position)
        position += _ENTRY.size + size
        if level != _MAIN_ENTRY:
            continue
        entry = data[position - size : position]
        if kind == _SOURCE_FILES:
            unit.sources.update(name.rpartition("/")[2] for name in _names(entry, 4))
        elif kind == _USED_UNITS:
            unit.uses.update(_names(entry, 12))
        elif kind == _SHARED_LIBRARIES:
            unit.shared_libraries.update(_names(entry, 4))
        elif kind == _END_OF_IMPLEMENTATION:
            break
    return unit
