"""Reads what a compiled unit depends on from its .ppu file (the format is in the compiler's entfile.pas)."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_HEADER = struct.Struct("<24xI8xI")
_USED_UNIT = struct.Struct("<4xII")
_ENTRY = struct.Struct("<IBB")
_TIME_SIZE = 4
_MAIN_ENTRY = 1
_SOURCE_FILES = 2
_USED_UNITS = 3
_END_OF_IMPLEMENTATION = 253

Checksums = tuple[int, ...]  # of a unit's interface, and of the classes that it brings along from other units


class CompiledUnit(NamedTuple):
    checksums: Checksums
    sources: set[str]  # file names in lower case, without their folders
    uses: dict[str, Checksums]  # as they were when this unit was compiled


def _items(entry: bytes, trailer_size: int) -> Iterator[tuple[str, bytes]]:
    """Each item of such an entry is a counted string and a trailer of times or checksums."""
    position = 0
    while position < len(entry):
        end = position + 1 + entry[position]
        yield os.fsdecode(entry[position + 1 : end]).lower(), entry[end : end + trailer_size]
        position = end + trailer_size


def read_unit(path: Path) -> CompiledUnit:
    data = path.read_bytes()
    unit = CompiledUnit(_HEADER.unpack_from(data), set(), {})
    position = _HEADER.size
    while position + _ENTRY.size <= len(data):
        size, level, kind = _ENTRY.unpack_from(data, position)
        position += _ENTRY.size + size
        if level != _MAIN_ENTRY:
            continue
        entry = data[position - size : position]
        if kind == _SOURCE_FILES:
            unit.sources.update(name.rpartition("/")[2] for name, _ in _items(entry, _TIME_SIZE))
        elif kind == _USED_UNITS:
            unit.uses.update((name, _USED_UNIT.unpack(trailer)) for name, trailer in _items(entry, _USED_UNIT.size))
        elif kind == _END_OF_IMPLEMENTATION:
            break
    return unit
