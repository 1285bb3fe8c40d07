"""Settings that all of Anoa's tests share."""

import os
from pathlib import Path

import pytest

# Builds of tests stay in the checkout, out of the user's own cache.
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).resolve().parent.parent / "build" / "cache")

pytest.register_assert_rewrite("harness")
