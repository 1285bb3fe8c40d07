"""The most that QEMU, the tap and the client allow: a responder that keeps no state and parses nothing."""

from pathlib import Path

from bench.guests import Guest
from bench.shell import PEERS, WORK, Word, run

IMAGE = WORK / "ceiling.elf"
FLAGS = (
    "-O2 -ffreestanding -fno-strict-aliasing -fno-pie -no-pie -mgeneral-regs-only -fno-stack-protector -nostdlib "
    "-static -Wl,-Ttext-segment=0x100000,-e,start,--build-id=none"
)


class Ceiling(Guest):
    # It expects its NIC at the address that the first device has without ACPI.
    machine = "microvm,acpi=off"
    packages = ("gcc",)

    def build(self) -> None:
        run("gcc", *FLAGS.split(), PEERS / "ceiling-boot.S", PEERS / "ceiling.c", "-o", IMAGE)

    def files(self) -> list[Path]:
        return [IMAGE]

    def boot_options(self) -> list[Word]:
        return ["-kernel", IMAGE]
