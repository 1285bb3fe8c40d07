"""Finding devices on each kind of machine; the host channel, entropy and the power button."""

import contextlib
import time

import pytest

from anoa.cli import options
from anoa.vm.guest import Guest
from harness import boot, build_image, check_guest
from harness.bare import run_bare
from harness.virtio import queue_progress

PROGRAM = "device_flood.pas"
TERMINATED = 143
IDLE = {"env": {"LINES": 0}, "arguments": ["idle"], "ports": (), "net": "none"}


def flood(lines):
    return "".join(f"{n} {chr(ord('a') + n % 26) * (n % 3000)}\n" for n in range(1, lines + 1)) + "finished\n"


@pytest.mark.parametrize(
    ("machine", "qemu_arguments"),
    [
        ("microvm", []),
        ("microvm", ["-M", "acpi=off"]),
        ("microvm", ["-global", "virtio-device.event_idx=off"]),
        ("pc", []),
        ("pc", ["-bios", "bios-256k.bin"]),
    ],
    ids=["microvm", "without-acpi", "without-event-index", "pc", "seabios"],
)
def test_output_goes_through_the_host_channel(machine, qemu_arguments):
    guest = check_guest(PROGRAM, env={"LINES": 200}, net="none", machine=machine, qemu_arguments=qemu_arguments)
    assert guest.output == flood(200)
    assert "exit 0" in guest.guest.events


def test_a_device_behind_a_bridge_is_found():
    bridged = ["-bios", "bios-256k.bin", "-device", "pci-bridge,id=b,chassis_nr=1,addr=1.7"]
    command_line = "anoa.host=1 LINES=1"
    devices = [*bridged, "-device", "virtio-serial-pci,bus=b,addr=1", "-chardev", "file,id=host,path=/dev/stdout"]
    devices += ["-device", "virtserialport,nr=1,chardev=host"]
    assert "exit 0" in run_bare(PROGRAM, "pc", command_line, *devices, serial="none")[1][-1]


@pytest.mark.parametrize("machine", ["microvm", "pc"])
def test_a_slow_host_loses_no_byte(machine):
    received = bytearray()

    def read_slowly(data):
        if len(received) // 300_000 != (len(received) + len(data)) // 300_000 or not received:
            time.sleep(0.2)
        received.extend(data)

    settings = options.settings_of(options.parse([PROGRAM, "--net", "none", "--machine", machine, "-e", "LINES=1500"]))
    guest = Guest(build_image(PROGRAM), settings, read_slowly, lambda errors: print(errors.decode(), end=""))
    try:
        assert guest.wait(120) == 0
    finally:
        guest.kill()
    assert received.decode() == flood(1500)


def exit_code_after(guest, command):
    # QEMU may end before it has answered.
    with contextlib.suppress(ConnectionError):
        guest.guest.monitor.call(command)
    return guest.wait()


@pytest.mark.parametrize("machine", ["microvm", "pc"])
def test_entropy_is_fetched_and_one_press_of_the_button_stops(machine):
    with boot(PROGRAM, machine=machine, **IDLE) as guest:
        guest.wait_for_output("finished")
        assert queue_progress(guest, "virtio-rng", 0)[0] >= 1
        assert exit_code_after(guest, "system_powerdown") == TERMINATED


def test_a_press_before_the_first_instruction_is_not_lost():
    """A pc's chipset drops a press until the button is enabled."""
    with boot(PROGRAM, machine="microvm", qemu_arguments=["-S"], **IDLE) as guest:
        guest.guest.monitor.call("system_powerdown")
        assert exit_code_after(guest, "cont") == TERMINATED


@pytest.mark.parametrize(
    ("command_line", "devices", "complaint"),
    [
        ("anoa.host=1", ["-device", "virtio-serial-device"], "virtio-mmio.force-legacy=false"),
        ("anoa.host=1", [], "needs a virtio-serial device"),
        ("virtio_mmio.device=512@nowhere:5", [], "512@nowhere:5 is not of the form"),
    ],
)
def test_a_wrong_machine_is_explained(command_line, devices, complaint):
    assert complaint in run_bare(PROGRAM, "microvm", command_line, *devices)[1][0]
