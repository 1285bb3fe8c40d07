"""KVM's clock and timer, with all that KVM offers and with the least."""

import time

import pytest

from harness import boot
from harness.web import client

PAUSE_SECONDS = 3
TOLERANCE_SECONDS = 1
LEAST = "host,-kvmclock-stable-bit,-x2apic,-tsc-deadline,-kvm-pv-eoi"


@pytest.mark.parametrize(("processor", "timer_mode"), [("host", "tsc-deadline"), (LEAST, "one-shot")])
def test_the_date_is_right_after_a_pause_and_no_clock_runs_backwards(processor, timer_mode):
    with (
        boot("core_timekeeping.pas", net="tap", cores=2, qemu_arguments=["-cpu", processor]) as guest,
        client(guest) as connection,
    ):

        def assert_date_is_right():
            before = time.time()
            connection.request("GET", "/")
            date = int(connection.getresponse().read()) / 1e9
            assert before - TOLERANCE_SECONDS < date < time.time() + TOLERANCE_SECONDS

        assert_date_is_right()
        guest.guest.monitor.call("stop")
        assert timer_mode in guest.guest.monitor.human("info lapic")
        time.sleep(PAUSE_SECONDS)
        guest.guest.monitor.call("cont")
        assert_date_is_right()
        assert (guest.output, guest.stop()) == ("", 0)
