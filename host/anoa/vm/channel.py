"""The host channel, on which a guest sends its output, its errors and events.

A frame is a kind byte, a 16-bit little-endian length and the payload. A guest that is given a window sends no more of
either stream than that beyond what it has receipts for. A receipt is the stream's kind byte.
"""

import struct
from collections.abc import Iterator
from enum import IntEnum

WINDOW = 256 << 10
RECEIPT = WINDOW // 16

_HEADER = struct.Struct("<BH")


class Frame(IntEnum):
    OUTPUT = 1
    ERROR = 2
    EVENT = 3
    SAMPLE = 4
    LOCK = 5


class FrameReader:
    def __init__(self) -> None:
        self._pending = b""

    def feed(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """The frames that this data completes."""
        data = self._pending + data
        position = 0
        while position + _HEADER.size <= len(data):
            kind, length = _HEADER.unpack_from(data, position)
            end = position + _HEADER.size + length
            if end > len(data):
                break
            yield kind, data[end - length : end]
            position = end
        self._pending = data[position:]
