"""A stop comes to its end, whatever a core is doing and however many there are."""

import os
import signal
from pathlib import Path

import pytest

from anoa.settings import Settings
from anoa.vm import foreground
from harness import boot, build_image, wait_until


@pytest.mark.parametrize(("cores", "core", "machine"), [(1, 0, "microvm"), (2, 0, "pc"), (2, 1, "microvm")])
def test_a_handler_that_spins_does_not_outlast_the_grace_period(cores, core, machine):
    with boot("Spinner", cores=cores, machine=machine, arguments=[core], kernel_options=["anoa.grace=1"]) as guest:

        def has_reached_the_core():
            guest.connect().close()
            return "spinning" in guest.output

        wait_until(has_reached_the_core)
        assert guest.stop(20) == 143
    report = guest.errors.partition("the grace period has ended, and a thread still holds its core\n")[2]
    assert report.startswith(f"  on core {core},")
    assert "Spinner.SpinForEver" in report


def test_an_idle_guest_with_64_cores_stops_them_in_turn():
    with boot("Spinner", cores=64, memory="256M") as guest:
        assert guest.stop(10) == 0
    assert guest.output.splitlines() == [f"stopped {core}" for core in range(64)]


def test_one_signal_ends_the_builder_of_a_frozen_guest(monkeypatch, capfd):
    class Interrupted(foreground.Foreground):
        def start(self):
            guest = super().start()
            assert guest.wait_for_event("listening tcp 80", 60)
            os.kill(guest.pid, signal.SIGSTOP)
            signal.raise_signal(signal.SIGTERM)
            return guest

    monkeypatch.setattr(foreground, "STOP_SECONDS", 0.5)
    run = Interrupted(build_image("Spinner"), Settings(net="isolated", publishes_ports=False))
    assert run.run() == 137
    assert "did not stop within 0.5 s, and is killed" in capfd.readouterr().err
    assert not Path(f"/proc/{run.guest.pid}").exists()
