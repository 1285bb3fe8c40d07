"""Makes `python -m anoa` the same as `anoa`."""

import sys

from .cli import main

sys.exit(main())
