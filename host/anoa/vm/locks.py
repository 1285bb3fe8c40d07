"""Holds on the host the files in which a guest has record locks. Kernel.Fs.Vfs.HostLocks is the guest's half.

QEMU's 9p server grants every lock without taking it, so two programs on one SQLite database would ruin it unawares.
Each file is locked as a whole, since neither sees what the other has in a shared mapping.
"""

import contextlib
import errno
import fcntl
import os
import stat
import struct
from collections.abc import Sequence
from pathlib import PurePosixPath

from ..settings import Volume

# The guest's name for a lock. The file's path in the guest follows, unless the lock is given up.
_NAME_SIZE = 8
_ANSWER = 0x80
_FLOCK = struct.Struct("hhqqi4x")
_OPEN_FLAGS = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


class HostLocks:
    def __init__(self, volumes: Sequence[Volume]) -> None:
        self._volumes = volumes
        self._held: dict[bytes, int] = {}

    def serve(self, request: bytes) -> bytes:
        """The answer, if the request has one: a byte that tells an errno, which is EAGAIN if another has the file."""
        name, path = request[:_NAME_SIZE], request[_NAME_SIZE:]
        if name in self._held:
            os.close(self._held.pop(name))
        if not path:
            return b""
        try:
            self._held[name] = self._lock(PurePosixPath(os.fsdecode(path)))
        except OSError as error:
            return bytes([_ANSWER + min(error.errno or errno.EIO, 0x7F)])
        except ValueError:
            return bytes([_ANSWER + errno.EINVAL])
        return bytes([_ANSWER])

    def close(self) -> None:
        while self._held:
            os.close(self._held.popitem()[1])

    def _lock(self, path: PurePosixPath) -> int:
        around = [volume for volume in self._volumes if PurePosixPath(volume.guest) in path.parents]
        volume = max(reversed(around), key=lambda volume: len(PurePosixPath(volume.guest).parts))
        descriptor, is_writable = _open_within(volume, path.relative_to(volume.guest).parts)
        try:
            # It belongs to the open file, so it also keeps apart two guests of one process.
            kind = fcntl.F_WRLCK if is_writable else fcntl.F_RDLCK
            fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _FLOCK.pack(kind, os.SEEK_SET, 0, 0, 0))
        except OSError:
            os.close(descriptor)
            raise
        return descriptor


def _open_within(volume: Volume, names: Sequence[str]) -> tuple[int, bool]:
    """A regular file, and whether the guest can write it. No path from a guest leads out of its share."""
    if ".." in names:
        raise ValueError(names)
    with contextlib.ExitStack() as folders:
        folder = os.open(volume.host, os.O_PATH | os.O_DIRECTORY)
        folders.callback(os.close, folder)
        for name in names[:-1]:
            folder = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            folders.callback(os.close, folder)
        if not stat.S_ISREG(os.stat(names[-1], dir_fd=folder, follow_symlinks=False).st_mode):
            raise ValueError(names)
        is_writable = not volume.read_only and os.access(names[-1], os.W_OK, dir_fd=folder)
        return os.open(names[-1], _OPEN_FLAGS | (os.O_RDWR if is_writable else os.O_RDONLY), dir_fd=folder), is_writable
