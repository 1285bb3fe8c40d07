#!/usr/bin/env python3
"""Anoa's builder, run from a checkout. Installed, the same command is `anoa`."""

import os
import sys

# Any Python must be able to read this file as far as here.
if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit(
        "anoa: this is Python " + sys.version.split()[0] + ", and Anoa needs 3.10 or later; "
        "install one, and run it as in: python3.12 " + sys.argv[0]
    )

sys.path.insert(0, os.path.join(os.path.dirname(os.path.realpath(__file__)), "host"))

from anoa.cli import main

if __name__ == "__main__":
    sys.exit(main())
