"""The NIC in each of its set-ups, against Linux's TCP."""

import re
import socket

import pytest

from anoa.vm.pulses import Pulses
from harness import boot, wait_until
from harness.echoing import assert_echoes, read_to_end
from harness.virtio import queue_progress

PROGRAM = "device_echo.pas"
MEBIBYTE = 1 << 20
FIRST_RECEIVE, FIRST_TRANSMIT, SECOND_RECEIVE, SECOND_TRANSMIT = range(4)


def nic(*properties):
    return [word for text in properties for word in ("-global", f"virtio-net-device.{text}")]


SET_UPS = {
    "mmio": {},
    "without-acpi": {"qemu_arguments": ["-M", "acpi=off"]},
    "pci": {"machine": "pc"},
    "8-mib": {"memory": "8M"},
    "without-event-index": {"qemu_arguments": nic("event_idx=off")},
    "without-merging": {"qemu_arguments": nic("mrg_rxbuf=off")},
    "without-offloads": {
        "qemu_arguments": nic(
            *(f"{side}_{offload}=off" for side in ("host", "guest") for offload in ("tso4", "tso6", "ecn", "ufo")),
            *("csum=off", "guest_csum=off"),
        )
    },
    "one-queue-for-three-cores": {"cores": 3},
    "queues-sharing-a-vector": {
        "machine": "pc",
        "net": "multiqueue",
        "cores": 2,
        "qemu_arguments": ["-global", "virtio-net-pci.vectors=1"],
    },
}


@pytest.mark.parametrize("set_up", SET_UPS)
def test_echo_is_exact(set_up):
    with boot(PROGRAM, **{"net": "tap", **SET_UPS[set_up]}) as guest:
        for size in (1, 1460, 4021, 70_000, 3 * MEBIBYTE):
            assert_echoes(guest, size)


def cores_that_answer(guest):
    return {read_to_end(guest.connect(81)).split()[0] for _ in range(64)}


@pytest.mark.parametrize("machine", ["microvm", "pc"])
def test_two_queues_spread_over_two_cores(machine):
    with boot(PROGRAM, net="multiqueue", cores=2, machine=machine, ports=[80, 81]) as guest:
        assert cores_that_answer(guest) == {b"0", b"1"}
        for queue in (FIRST_RECEIVE, FIRST_TRANSMIT, SECOND_RECEIVE, SECOND_TRANSMIT):
            assert queue_progress(guest, "virtio-net", queue)[0] >= 10


def halted_cores(guest):
    return [core for core, pulse in Pulses(guest.guest)._read().items() if pulse == 0]


@pytest.mark.parametrize("machine", ["microvm", "pc"])
def test_idle_cores_halt_and_a_datagram_wakes_each(machine):
    """TCP would hide a lost wake-up behind a retransmission."""
    with boot(PROGRAM, net="multiqueue", cores=2, machine=machine, ports=["83/udp"]) as guest:
        for attempt in range(40):
            wait_until(lambda: halted_cores(guest) == [0, 1], what="both cores to halt")
            with guest.namespace.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
                client.settimeout(30)
                client.sendto(bytes([attempt]), guest.address)
                assert client.recv(10) == bytes([attempt])
        assert queue_progress(guest, "virtio-net", SECOND_RECEIVE)[0] > 0


def test_a_queue_is_dedicated_to_a_core():
    with boot(PROGRAM, "--net-core", 1, net="multiqueue", cores=2, machine="microvm", ports=[80, 81]) as guest:
        assert cores_that_answer(guest) == {b"0", b"1"}
        assert queue_progress(guest, "virtio-net", SECOND_RECEIVE) == [0]
        assert re.search(r"pin \d+ +0x01000000\w+ dest=1", guest.guest.monitor.human("info pic"))


def test_no_kick_or_interrupt_is_lost_with_few_clients():
    """With three clients, the guest and the device keep falling idle just as the other has work for it."""
    with boot("HelloWorld", net="tap") as guest:
        guest.namespace.run("wrk", "-t1", "-c3", "-d12s", f"{guest.url}/")
        with guest.connect() as client:
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert read_to_end(client).endswith(b"Hello World")
