#!/usr/bin/env python3
"""Anoa's builder, run from a checkout. Installed, the same command is `anoa`."""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(os.path.realpath(__file__)), "host"))

from anoa.cli import main

if __name__ == "__main__":
    sys.exit(main())
