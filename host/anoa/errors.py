"""How the builder speaks to its user."""

import contextlib
import os


class BuilderError(Exception):
    """Something the user can fix. It is printed as a plain message, without a traceback."""


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def message_line(message: str) -> bytes:
    return os.fsencode(f"anoa: {message}\n")


def write_or_drop(descriptor: int, data: bytes) -> None:
    """For text that is not worth ending a service for, as when the disk is full or the reader has left."""
    with contextlib.suppress(OSError):
        while data:
            data = data[os.write(descriptor, data) :]


def say(message: str) -> None:
    """Print one of the builder's own messages; standard output belongs to the guest."""
    write_or_drop(2, message_line(message))
