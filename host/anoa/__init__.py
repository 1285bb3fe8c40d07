"""Anoa's builder: compiles a Pascal program into a kernel image, and runs or deploys it."""

__version__ = "0.1.0"
