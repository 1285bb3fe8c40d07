"""Turns a program into an image. `builder` lists the steps."""

from .builder import build, build_with_setup
from .program import Image, Program

__all__ = ["Image", "Program", "build", "build_with_setup"]
