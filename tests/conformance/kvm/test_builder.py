"""The builder as a user runs it on a host with KVM and vhost."""

import json
import os
import re
import subprocess
from pathlib import Path
from urllib.request import urlopen

import pytest

from harness import GUEST_ADDRESS, Namespace, free_port, run_builder, start_builder

# The lab compiles slowly.
BUILD_SECONDS = 1800


@pytest.fixture
def fresh_user(tmp_path):
    """One who has not installed the vsock back end."""
    return {**os.environ, "XDG_DATA_HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path), "ANOA_READY_SECONDS": "120"}


def test_a_tap_takes_vhost_net_with_a_queue_for_each_core():
    with Namespace() as namespace, namespace.entered():
        namespace.add_tap(multi_queue=True)
        with start_builder("-r", "HelloWorld", "-c", 2, "--net", "tap:tap0", "--ip", f"{GUEST_ADDRESS}/24") as builder:
            assert urlopen(builder.stderr.readline().split()[-1]).read() == b"Hello World"
            assert builder.stderr.readline() == "anoa: tap0 goes through vhost-net, with 2 queues\n"
            (qemu,) = "".join(path.read_text() for path in Path(f"/proc/{builder.pid}/task").glob("*/children")).split()
            assert "\0-M\0pc," in Path(f"/proc/{qemu}/cmdline").read_text()
            builder.terminate()
            assert builder.wait(120) == 0


def test_deploys_over_vhost_vsock_overlap_and_lose_no_request(fresh_user):
    port = free_port()

    def run(*words):
        result = run_builder(*words, env=fresh_user, timeout=BUILD_SECONDS)
        assert result.returncode == 0, result.stderr
        return result.stdout

    deploy = ("--deploy", "HelloWorld", "--net", "vsock", "-p", f"{port}:80")
    run(*deploy)
    try:
        with start_builder(*deploy, env=fresh_user) as second:
            while second.poll() is None:
                report = subprocess.check_output(["ab", "-q", "-s120", "-c8", "-n40", f"http://127.0.0.1:{port}/"])
                assert re.search(rb"Complete requests: +40\nFailed requests: +0\n", report), report
            assert second.returncode == 0
        assert json.loads(run("--status", "--json"))["deployments"][0]["version"] == 2
        assert len(set(re.findall(r"vhost-vsock, as CID (\d+)", run("--logs", "HelloWorld")))) == 2
    finally:
        run("--stop", "HelloWorld")
