"""Finds the Pascal programs of tests."""

from anoa.paths import ROOT, find_program

TESTS = ROOT / "tests"


def locate(name, layers):
    """A path, a file below tests/ or one of its layers, or an example."""
    for folder in (*(TESTS / layer for layer in layers), TESTS):
        for candidate in (folder / name, folder / f"{name}.pas"):
            if candidate.is_file():
                return candidate
    return find_program(str(name))
