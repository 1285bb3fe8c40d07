"""Clones of a snapshot of the machine, which QEMU tells apart by a new generation ID."""

import pytest

from harness import wait_until
from harness.bare import nic, start_bare

PARENT, FIRST, SECOND = (f"{digit * 8}-0000-4000-8000-000000000000" for digit in "123")


def start(arguments, generation, *more):
    devices = ["-bios", "bios-256k.bin", "-smp", "2", "-device", f"vmgenid,guid={generation}", *nic("virtio-net-pci")]
    return start_bare(
        "device_service.pas", "pc", f"ip=10.0.2.15::10.0.2.2:255.255.255.0 -- {arguments}", *devices, *more
    )


@pytest.mark.parametrize(("arguments", "target"), [("", "/secrets"), ("isolated", "/dice")])
def test_each_generation_has_random_numbers_of_its_own(arguments, target, tmp_path, fetch_8080):
    with start(arguments, PARENT) as parent:
        parent.wait_for_output("listening")
        # This leaves a part of a block in each core's generator.
        fetch_8080(target)
        parent.monitor.call("migrate", uri=f"exec:cat > {tmp_path}/part && mv {tmp_path}/part {tmp_path}/snapshot")
        wait_until((tmp_path / "snapshot").exists, 60)

    def numbers_of_clone(generation):
        with start(arguments, generation, "-incoming", f"exec:cat {tmp_path}/snapshot") as clone:
            wait_until(lambda: clone.monitor.call("query-status")["running"], 60)
            return set(fetch_8080(target).split())

    first, second = numbers_of_clone(FIRST), numbers_of_clone(SECOND)
    assert len(first) == (1 if arguments else 3)
    assert first.isdisjoint(second)
