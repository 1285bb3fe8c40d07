"""KVM's own counters, and the way to them on a host that has none: ci/lab."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from anoa import offers
from bench.report import record
from bench.shell import ROOT, WORK, Failure, install

COUNTERS = Path("/sys/kernel/debug/kvm")
LAB_SECONDS = 1800


def has_counters() -> bool:
    return not (offers.why_no_kvm() or offers.why_no_vhost_net()) and os.access(COUNTERS / "exits", os.R_OK)


def read_counter(pid: int, name: str) -> int:
    """Of the virtual machine in that process, summed over its cores."""
    for counter in COUNTERS.glob(f"{pid}-*/{name}"):
        return int(counter.read_text())
    raise Failure(f"{COUNTERS} has no counter {name!r} for process {pid}")


def measure_in_lab(family: str, systems: str, seconds: int) -> record.Result:
    """One run of systems that are built already: everything takes long in there."""
    install(["busybox-static", "cpio", "kmod"])
    with tempfile.TemporaryDirectory() as output:
        flags = ["--built", f"--only={systems}", "--runs=1", f"--seconds={seconds}", f"--output={output}"]
        inside = ["env", f"XDG_CACHE_HOME={WORK.parent}", sys.executable, str(ROOT / "bench/run"), family, *flags]
        command = ["timeout", "-s", "KILL", str(LAB_SECONDS), str(ROOT / "ci/lab"), *inside]
        code = subprocess.call(command, env={**os.environ, "LAB_OUT": output}, stdout=subprocess.DEVNULL)
        result = record.load(Path(output, "performance.json")).get(family)
    if result is None:
        raise Failure(f"ci/lab ended with code {code}, and gave no figures")
    return record.Result(f"In `ci/lab`: {result.conditions}", result.samples)
