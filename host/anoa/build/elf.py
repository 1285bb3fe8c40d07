"""Reads symbols and segments of 64-bit little-endian ELF files (System V ABI, chapters 4 and 5)."""

import struct
from typing import NamedTuple

_SYMBOL_TABLE = 2
_LOADED_SEGMENT = 1
_UNDEFINED_SECTION = 0
_FUNCTION = 2
_FILE_NAME = 4


class Symbol(NamedTuple):
    name: str
    address: int
    size: int
    is_defined: bool
    is_routine: bool


def _table(data: bytes, offset_field: int, count_field: int, entry: str) -> list[tuple[int, ...]]:
    (offset,) = struct.unpack_from("<Q", data, offset_field)
    (count,) = struct.unpack_from("<H", data, count_field)
    return list(struct.iter_unpack(entry, data[offset : offset + count * struct.calcsize(entry)]))


def symbols(data: bytes) -> list[Symbol]:
    sections = _table(data, 0x28, 0x3C, "<4xI16xQQI20x")
    found = []
    for kind, offset, length, link in sections:
        if kind != _SYMBOL_TABLE:
            continue
        _, names_offset, names_length, _ = sections[link]
        names = data[names_offset : names_offset + names_length].decode("latin-1")
        for start, info, section, address, size in struct.iter_unpack("<IBxHQQ", data[offset : offset + length]):
            if start and info & 0xF != _FILE_NAME:
                name = names[start : names.index("\0", start)]
                found.append(Symbol(name, address, size, section != _UNDEFINED_SECTION, info & 0xF == _FUNCTION))
    return found


def physical_end(data: bytes) -> int:
    """The address just past the memory that the image occupies when it is loaded."""
    segments = _table(data, 0x20, 0x38, "<I20xQ8xQ8x")
    return max(address + size for kind, address, size in segments if kind == _LOADED_SEGMENT)
