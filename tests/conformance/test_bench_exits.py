"""The benchmark's count of exits, which on a host without KVM goes through ci/lab. No figure is judged here."""

import json
import subprocess

import pytest

from harness import ROOT


@pytest.mark.timeout(1800)
def test_exits_are_counted(tmp_path):
    flags = ["--only", "Anoa, pc", "--runs", "1", "--seconds", "1", "--output", tmp_path]
    result = subprocess.run([ROOT / "bench/run", "exits", *flags], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    family = json.loads((tmp_path / "performance.json").read_text())["families"]["exits"]
    assert "with KVM" in family["conditions"]
    assert family["samples"]["A lone request"]["Anoa, pc"][0] > 0
