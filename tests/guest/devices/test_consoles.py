"""Where output goes without the builder."""

import pytest

from harness.bare import MODERN_MMIO, start_bare

PROGRAM = "device_flood.pas"
TEXT = "".join(f"{n} {chr(ord('a') + n % 26) * n}\n" for n in range(1, 101)) + "finished\nanoa: exit code 0\n"


def console(device):
    return ["-chardev", "file,id=c,path=console", "-device", device, "-device", "virtconsole,chardev=c"]


@pytest.mark.parametrize(
    ("machine", "words", "serial", "places"),
    [
        ("pc", "", "stdio", ["output"]),
        ("pc", "console=hvc0 console=ttyS0", "stdio", ["output"]),
        ("pc", "console=ttyS0 console=hvc0", "stdio", ["console"]),
        ("microvm", "console=hvc0", "stdio", ["console"]),
        ("pc", "console=ttyS0", "none", ["console"]),
        ("pc,x-oem-id=CLOUDH", "", "stdio", ["output", "console"]),
        ("pc,x-oem-id=CLOUDH", "console=ttyS0", "stdio", ["output"]),
    ],
)
def test_the_command_line_and_the_machine_choose_the_port(machine, words, serial, places):
    devices = console("virtio-serial-device" if machine == "microvm" else "virtio-serial-pci")
    with start_bare(PROGRAM, machine, f"LINES=100 {words}", *MODERN_MMIO, *devices, serial=serial) as guest:
        assert guest.wait() == 0
        for place in ("output", "console"):
            assert guest.read(place) == (TEXT if place in places else "")


def test_the_console_repeats_what_was_said_before_it_opened():
    with start_bare(PROGRAM, "pc", "LINES=0 anoa.grase=1", *console("virtio-serial-pci"), serial="none") as guest:
        guest.wait()
        assert guest.read("console").startswith("anoa: there is no option anoa.grase")


@pytest.mark.parametrize(
    ("devices", "complaint"),
    [([], "the machine has none"), (console("virtio-serial-pci,disable-modern=on"), "is a legacy one")],
    ids=["absent", "legacy"],
)
def test_without_a_working_console_the_serial_port_serves(devices, complaint):
    with start_bare(PROGRAM, "pc", "LINES=100 console=hvc0", *devices) as guest:
        assert guest.wait() == 0
        first, _, rest = guest.output.partition("\n")
        assert complaint in first
        assert rest == TEXT


def test_the_serial_port_takes_over_from_a_console_that_breaks():
    with start_bare("device_ending.pas", "pc", "console=hvc0 -- spoil", *console("virtio-serial-pci")) as guest:
        assert guest.wait() == 0
        assert guest.read("console") == "unfinished"
        complaint, last = guest.output.splitlines()[-2:]
        assert "virtio-serial device that has failed" in complaint
        assert last == "anoa: exit code 0"


def test_the_serial_port_s_status_is_read_once_for_sixteen_bytes():
    with start_bare(PROGRAM, "microvm", "LINES=100", "-trace", "serial_read", "-D", "log") as guest:
        guest.wait()
        assert guest.output == TEXT
        assert len(TEXT) // 16 <= guest.read("log").count("serial_read") <= len(TEXT) // 16 + 10
