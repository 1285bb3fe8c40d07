"""Nothing comes between a lone request and its reply, and yet a handler that hangs is reported."""

import re
import subprocess
import time
from urllib.request import urlopen

import pytest

from harness import boot, start_builder, wait_until
from harness.programs import locate
from harness.web import ask, client

# Longer than the watchdog's interval and TCP's retransmission timeout, so that an alarm left behind would ring.
QUIET_SECONDS = 0.4
STEPS = {
    r"addr 0xfee000b0 ": "interrupt",
    r"addr 0xfee00380 ": "timer",
    r"addr 0x\w+[02468ace]64 .*virtio-mmio": "acknowledge",
    r"addr 0x\w+[02468ace]50 value 0x1 .*virtio-mmio": "reply",
    r"addr 0x\w+[02468ace]50 value 0x5 .*virtio-mmio": "log",
}


def test_the_reply_comes_first_and_no_alarm_rings(tmp_path):
    """A busy host may spoil any one request, by holding its acknowledgement up."""
    trace = tmp_path / "writes"
    tracing = ["-trace", "memory_region_ops_write", "-D", str(trace), "-global", "virtio-mmio.ioeventfd=off"]
    flags = [*tracing, "-cpu", "max,-x2apic"]
    with (
        boot("alarm_server.pas", "--accel", "tcg", net="tap", qemu_arguments=flags) as guest,
        client(guest) as connection,
        trace.open() as writes,
    ):

        def is_served_cleanly():
            writes.read()
            ask(connection, "/")
            time.sleep(QUIET_SECONDS)
            steps = [step for line in writes for pattern, step in STEPS.items() if re.search(pattern, line)]
            print(steps)
            rings = steps.count("interrupt") - steps.count("acknowledge")
            return rings == 0 and [step for step in steps if step in ("reply", "log", "timer")][:2] == ["reply", "log"]

        wait_until(is_served_cleanly, 60, "a request with nothing ahead of its reply")


@pytest.mark.parametrize(("net", "cores"), [("tap", 1), ("tap", 2), ("multiqueue", 2), ("isolated", 1), ("vsock", 1)])
def test_a_handler_that_hangs_after_a_quiet_time_is_reported(net, cores):
    with boot("alarm_server.pas", net=net, cores=cores) as guest, client(guest) as connection:
        ask(connection, "/")
        time.sleep(QUIET_SECONDS)
        connection.request("GET", "/hang")
        wait_until(lambda: "held its core" in guest.errors, what="the report")
        guest.wait_for_output("about to hang")


def test_the_log_is_sent_when_a_thread_hangs_that_has_been_reported_before():
    with boot("alarm_server.pas", net="tap") as guest, client(guest) as connection:
        wait_until(lambda: ask(connection, "/stall") and "held its core" in guest.errors, what="the report")
        connection.request("GET", "/hang")
        guest.wait_for_output("about to hang")


def test_the_log_and_standard_error_keep_their_order():
    program = locate("alarm_server.pas", ["system"])
    with start_builder("-r", program, "--net", "isolated", "-p", "0:80", stderr=subprocess.STDOUT) as builder:
        urlopen(builder.stdout.readline().split()[-1] + "/complain").close()
        lines = (line for line in builder.stdout if "complain" in line)
        assert [next(lines), next(lines)] == ["about to complain\n", "a complaint\n"]
