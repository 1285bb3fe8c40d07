"""A hung guest is reported, explained and replaced. One that is idle, busy or overloaded is left alone."""

import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest

from anoa.vm.pulses import Pulses
from harness import boot, wait_until

MOODY = Path(__file__).with_name("programs") / "Moody.pas"


def deploy(site, *flags, hung_seconds=3, **options):
    site.environment["ANOA_HUNG_SECONDS"] = str(hung_seconds)
    site.deploy(1, *flags, program=MOODY, **options)


def spin(site):
    def has_reached_the_core():
        with socket.create_connection(("127.0.0.1", site.port)) as client:
            client.sendall(b"GET /spin HTTP/1.0\r\n\r\n")
        return "spinning" in site.log()

    wait_until(has_reached_the_core)


def await_replacement(site):
    """Returns the log up to then."""
    wait_until(lambda: site.log().count("version 1 is serving") == 2, 60)
    status = site.status()
    assert (site.get(), status["state"], status["restarts"]) == ("well", "serving", 1)
    return site.log()


@pytest.mark.parametrize(
    ("mood", "cores", "flags"),
    [("spinning", 1, ["-e", "HEALTH=1"]), ("spinning", 2, ["--machine", "pc"]), ("deaf", 3, [])],
    ids=["with-healthz", "without-healthz", "interrupts-off"],
)
def test_a_core_that_hangs_is_shown_and_its_guest_replaced(site, mood, cores, flags):
    deploy(site, "-c", cores, *flags)
    site.get(f"/become/{mood}")
    spin(site)
    log = await_replacement(site)
    assert f"is unhealthy: a thread holds core {cores - 1} without yielding" in log
    traces = dict(re.findall(r"asked for a backtrace\n  on core (\d+),.*\n((?:  \$.*\n)+)", log))
    assert sorted(traces) == [str(core) for core in range(cores)]
    assert "Moody.SpinForEver" in traces[str(cores - 1)]


@pytest.mark.parametrize(("mood", "net", "cause"), [("ill", "vsock", "500"), ("deadlocked", "isolated", "no answer")])
def test_a_guest_whose_check_fails_is_stopped_and_replaced(site, mood, net, cause):
    deploy(site, "-e", "HEALTH=1", net=net)
    site.get(f"/become/{mood}")
    wait_until(lambda: "asked for a backtrace" in site.log())
    if mood == "deadlocked":
        # Its handler would use up the grace period.
        os.kill(site.status()["pid"], signal.SIGKILL)
    log = await_replacement(site)
    assert f"it was unhealthy for 3 s (/healthz: {cause}" in log
    assert ("finished" in log) == (mood == "ill")


def test_a_frozen_qemu_is_unhealthy_until_it_thaws_or_is_replaced(site):
    deploy(site, hung_seconds=6)
    guest = site.status()["pid"]
    os.kill(guest, signal.SIGSTOP)
    wait_until(lambda: "is unhealthy: QEMU does not answer" in site.log())
    os.kill(guest, signal.SIGCONT)
    wait_until(lambda: "is healthy again" in site.log())
    os.kill(guest, signal.SIGSTOP)
    wait_until(lambda: site.log().count("is unhealthy") == 2)
    result = site.run("--status", "shop")
    assert (result.returncode, result.stdout.splitlines()[1].split()[1]) == (1, "unhealthy")
    assert "no backtrace came from core 0" in await_replacement(site)


def test_the_monitor_works_again_after_a_timeout():
    with boot("HelloWorld") as guest:
        monitor = guest.guest.monitor
        monitor._connection.settimeout(0.1)
        os.kill(guest.guest.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, guest.guest.pid, os.WSTOPPED | os.WNOWAIT)
        with pytest.raises(TimeoutError):
            monitor.call("query-version")
        monitor._connection.settimeout(30)
        os.kill(guest.guest.pid, signal.SIGCONT)
        assert monitor.call("query-status")["running"]


def test_a_busy_and_overloaded_guest_is_left_alone(site):
    deploy(site, "-e", "HEALTH=1", hung_seconds=4)
    site.get("/become/overloaded")
    wait_until(lambda: site.get("/work/400") == "" and site.log().count("asked while overloaded") > 6, 60)
    assert (site.get(), site.status()["restarts"]) == ("overloaded", 0)


def test_the_checks_can_be_turned_off(site):
    site.environment["ANOA_HUNG_SECONDS"] = "soon"
    assert "ANOA_HUNG_SECONDS must be a number" in site.run(*site.words(1)).stderr
    deploy(site, "-e", "HEALTH=1", hung_seconds=0)
    site.get("/become/ill")
    site.get("/work/500")
    assert (site.get(), "asked while ill" in site.log()) == ("ill", False)


def test_only_cores_that_serve_count_and_looking_wakes_none(tmp_path):
    program = tmp_path / "Cruncher.pas"
    program.write_text("""uses Anoa.Cores, Anoa.Service;
      type TQuiet = class(TMicroservice) end;
      procedure Crunch(Argument: Pointer); begin WriteLn('crunching'); repeat until False end;
      begin StartService(TQuiet, 80, [0]); Spawn(1, @Crunch, nil); WaitForShutdown end.""")
    with boot(program, cores=2) as guest:
        guest.wait_for_output("crunching")
        pulses = Pulses(guest.guest)

        def stays_halted():
            readings = [(time.sleep(0.01), pulses._read())[1] for _ in range(20)]
            return readings == [{0: 0}] * 20

        wait_until(stays_halted)
        assert pulses.held_cores() == pulses.held_cores() == []
