"""Finds the Pascal programs of tests, which lie in folders called programs."""

from anoa.paths import ROOT, find_program

TESTS = ROOT / "tests"


def locate(name, layers):
    """A path, the name of a program in one of these layers of tests, or an example."""
    for folder in (folder for layer in layers for folder in sorted((TESTS / layer).rglob("programs"))):
        for candidate in (folder / name, folder / f"{name}.pas"):
            if candidate.is_file():
                return candidate
    return find_program(str(name))
