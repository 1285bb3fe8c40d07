"""How the builder speaks to its user."""

import sys


class BuilderError(Exception):
    """Something the user can fix. It is printed as a plain message, without a traceback."""


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def say(message: str) -> None:
    """Print one of the builder's own messages; standard output belongs to the guest."""
    sys.stderr.write(f"anoa: {message}\n")
    sys.stderr.flush()
