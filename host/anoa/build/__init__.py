"""Turns a program into an image. `builder` lists the steps."""

from .builder import build
from .program import Image, Program

__all__ = ["Image", "Program", "build"]
