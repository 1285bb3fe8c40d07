"""How a guest without the builder is asked to stop, and how it tells that it has ended."""

import pytest

from harness import wait_until
from harness.bare import nic, run_bare, start_bare

PROGRAM = "device_ending.pas"
EXIT_DEVICE = ["-device", "isa-debug-exit,iobase=0xf4,iosize=4"]


@pytest.mark.parametrize(("machine", "code"), [("microvm", 0), ("pc", 3), ("q35", 0)])
def test_acpi_turns_the_machine_off_after_the_exit_code(machine, code):
    assert run_bare(PROGRAM, machine, f"-- {code}") == (0, ["unfinished", f"anoa: exit code {code}"])


@pytest.mark.parametrize(("argument", "code"), [("0", 0), ("3", 3), ("panic", 255)])
def test_the_exit_device_gets_the_code(argument, code):
    status, lines = run_bare(PROGRAM, "microvm", f"-- {argument}", *EXIT_DEVICE)
    assert (status, lines[0], lines[-1]) == ((2 * code + 1) % 256, "unfinished", f"anoa: exit code {code}")


@pytest.mark.parametrize(
    ("machine", "device", "argument", "state"),
    [
        ("microvm", "pvpanic", "panic", "guest-panicked"),
        ("microvm,acpi=off", "pvpanic", "3", "guest-panicked"),
        ("pc", "pvpanic,ioport=0x520", "3", "guest-panicked"),
        ("q35", "pvpanic-pci", "panic", "guest-panicked"),
        ("pc", "pvpanic", "0", "shutdown"),
        ("pc", "pvpanic-pci", "0", "shutdown"),
    ],
)
def test_pvpanic_hears_of_a_failure_only(machine, device, argument, state):
    pausing = ["-action", "panic=pause,shutdown=pause,reboot=shutdown"]
    with start_bare(PROGRAM, machine, f"-- {argument}", "-device", device, *pausing) as guest:
        assert guest.wait_for_pause() == state
        assert guest.output.splitlines()[-1].startswith("anoa: exit code")


@pytest.mark.parametrize(("code", "faults"), [(0, False), (3, True)])
def test_firecracker_s_status_is_chosen_by_the_kind_of_reset(code, faults):
    logging = ["-no-reboot", "-d", "cpu_reset", "-D", "log"]
    with start_bare(PROGRAM, "pc,x-oem-id=FIRECK", f"-- {code}", *logging, *EXIT_DEVICE) as guest:
        assert guest.wait() == 0
        assert ("Triple fault" in guest.read("log")) == faults


def test_a_boot_that_fails_before_the_drivers_start_ends_the_same_way():
    status, lines = run_bare(PROGRAM, "pc", "", "-smp", "32", "-m", "3M", "-no-reboot", *EXIT_DEVICE)
    assert "too little memory" in lines[0]
    assert (status, lines[-1]) == ((2 * 203 + 1) % 256, "anoa: exit code 203")


def press(guest, *keys, release=True):
    strokes = [(key, True) for key in keys] + [(key, False) for key in reversed(keys) if release]
    for key, is_down in strokes:
        event = {"type": "key", "data": {"down": is_down, "key": {"type": "qcode", "data": key}}}
        guest.order("input-send-event", events=[event])


@pytest.mark.parametrize("firmware", ["qboot.rom", "bios-256k.bin"])
def test_ctrl_alt_del_and_no_other_keys_stop_a_service(firmware, fetch_8080):
    with start_bare("device_service.pas", "pc", "", "-bios", firmware, *nic("virtio-net-pci")) as guest:
        guest.wait_for_output("listening")
        for keys in [("ctrl", "delete"), ("alt", "delete"), ("ctrl", "alt"), ("delete",), ("ctrl", "alt", "x")]:
            press(guest, *keys)
            assert fetch_8080("/echo", b"still here") == b"still here"
        # Firecracker never releases them.
        press(guest, "ctrl", "alt", "delete", release=False)
        assert guest.wait() == 0
        assert guest.output.splitlines() == ["listening", "stopped", "anoa: exit code 0"]


@pytest.mark.parametrize(("machine", "cores"), [("q35", 1), ("microvm", 2)])
def test_a_reset_starts_the_program_afresh(machine, cores):
    with start_bare("device_flood.pas", machine, "LINES=0 -- idle", "-smp", cores) as guest:
        for boots in (1, 2, 3):
            wait_until(lambda boots=boots: guest.output.count("finished") == boots, 60, "the program's start")
            guest.monitor.call("system_reset")
