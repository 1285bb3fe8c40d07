"""Runs builder.py as a user does."""

import contextlib
import subprocess
import sys

from anoa.paths import ROOT

BUILDER = [sys.executable, str(ROOT / "builder.py")]


def run_builder(*words, timeout=120, **options):
    """Run the builder to its end. Whatever happens, it must not show a Python traceback."""
    options = {"capture_output": True, "encoding": "utf-8", "errors": "surrogateescape", **options}
    result = subprocess.run([*BUILDER, *map(str, words)], timeout=timeout, check=False, **options)
    assert "Traceback (most recent call last)" not in result.stderr
    return result


@contextlib.contextmanager
def start_builder(*words, **options):
    """The builder as a process with text pipes, which is killed after the block."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen([*BUILDER, *map(str, words)], **options) as process:
        try:
            yield process
        finally:
            process.kill()
