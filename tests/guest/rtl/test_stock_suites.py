"""Free Pascal's own test programs, built unchanged from the package fpc-source."""

import re
from pathlib import Path

import pytest

from harness import run_guest

PACKAGES = Path("/usr/share/fpcsrc/3.2.2/packages")


@pytest.mark.parametrize(
    ("program", "count"),
    [("fcl-json/tests/testjson.pp", 404), ("hash/tests/tests.pp", 14), ("fcl-registry/tests/regtestframework.pp", 7)],
)
def test_every_test_passes(program, count):
    guest = run_guest(PACKAGES / program, arguments=["--all", "--format=plain"])
    summary = dict(re.findall(r"Number of (run tests|errors|failures): +(\d+)", guest.output))
    assert (guest.exit_code, summary) == (0, {"run tests": str(count), "errors": "0", "failures": "0"})
