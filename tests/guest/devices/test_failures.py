"""Devices that are legacy, never answer, or break."""

import pytest

from anoa.vm.guest import CRASHED
from harness import boot, run_guest
from harness.bare import nic, run_bare, start_bare
from harness.web import fetch

BATCH = "device_ending.pas"
SERVICE = "device_service.pas"
FINISHED = ["unfinished", "anoa: exit code 0"]
BROKEN = "anoa: panic: the virtio-net device has failed"


@pytest.mark.parametrize(
    ("machine", "suffix", "advice"),
    [("microvm", "device", "force-legacy=false"), ("pc", "pci,disable-modern=on", "disable-modern=off")],
)
def test_a_program_goes_on_without_legacy_devices_that_it_does_not_need(machine, suffix, advice):
    kinds = ["rng", "serial", "balloon", "net"]
    _, lines = run_bare(
        BATCH, machine, "", *(word for kind in kinds for word in ("-device", f"virtio-{kind}-{suffix}"))
    )
    assert [line.split()[5] for line in lines[:2] if advice in line] == ["virtio-rng", "virtio-net"]
    assert lines[2:] == FINISHED


def test_a_program_goes_on_without_entropy_that_never_comes():
    source = ["-chardev", "null,id=c", "-object", "rng-egd,id=r,chardev=c"]
    _, lines = run_bare(BATCH, "pc", "", *source, "-device", "virtio-rng-pci,rng=r")
    assert lines == ["anoa: going on without a virtio-rng device that does not answer", *FINISHED]


def test_a_service_takes_the_first_nic_that_works(fetch_8080):
    nics = [*nic("virtio-net-pci,disable-modern=on", 8081), *nic("virtio-net-pci,modern-pio-notify=on")]
    with start_bare(SERVICE, "pc", "", *nics) as guest:
        guest.wait_for_output("listening")
        assert fetch_8080("/echo", b"hello") == b"hello"


@pytest.mark.parametrize(
    ("device", "complaint"),
    [("disable-modern=on", "nothing can reach port 80, since no NIC works"), ("vectors=0", "has no MSI-X vector")],
)
def test_a_service_ends_without_a_nic_that_works(device, complaint):
    _, lines = run_bare(SERVICE, "pc", "", "-device", f"virtio-net-pci,{device}")
    assert any(complaint in line for line in lines)
    assert lines[-1] == "anoa: exit code 255"


def test_a_legacy_share_stands_in_no_other_s_way(tmp_path):
    def share(tag, properties):
        folder = f"local,id={tag},path={tmp_path},security_model=none"
        return ["-fsdev", folder, "-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag},{properties}"]

    shares = [*share("old", "disable-modern=on"), *share("new", "disable-legacy=on")]
    assert run_bare(BATCH, "pc", "anoa.mount=new:ro:/new", *shares)[1][1:] == FINISHED
    _, lines = run_bare(BATCH, "pc", "anoa.mount=old:ro:/old", *shares)
    assert "virtio-9p device that is a legacy one" in lines[0]
    assert lines[-1] == "anoa: exit code 255"


@pytest.mark.parametrize(("machine", "vectors"), [("microvm", 4), ("pc", 4), ("pc", 1)])
def test_a_nic_that_breaks_ends_its_service(machine, vectors):
    arguments = ["-global", f"virtio-net-pci.vectors={vectors}"] if machine == "pc" else []
    with boot(SERVICE, machine=machine, qemu_arguments=arguments) as guest, guest.connect() as connection:
        assert fetch(guest, "/echo", "POST", b"hello").body == b"hello"
        connection.sendall(b"GET /spoil HTTP/1.0\r\n\r\n")
        assert guest.wait(60) == 255
        assert BROKEN in guest.errors


def test_a_broken_channel_is_named_to_the_builder():
    guest = run_guest(BATCH, net="none", arguments=["spoil"])
    assert "anoa: panic: the virtio-serial device has failed" in guest.errors
    assert guest.exit_code == CRASHED
