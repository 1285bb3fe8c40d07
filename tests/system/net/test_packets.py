"""Anoa.Packets and its examples, with raw frames from taps."""

import contextlib
import os
import random
import re
import signal
import socket
import subprocess

import pytest

from harness import ROOT, Namespace, boot, build_image, check_guest, wait_until
from harness.virtio import is_set_up, queue_progress

EXPERIMENTAL_PROTOCOL = 0x88B5
HEADER = bytes.fromhex("020000000002 020000000001 88b5")
STORE_PORT = 11211


@pytest.fixture
def link(tmp_path_factory):
    return f"link:{tmp_path_factory.mktemp('link') / 'wire'}"


@contextlib.contextmanager
def two_taps():
    """Yields the namespace and a packet socket on each tap. Nothing else talks there."""
    with Namespace() as namespace, contextlib.ExitStack() as sockets:
        ends = []
        for name in ("left", "right"):
            namespace.ip(f"tuntap add {name} mode tap", f"link set {name} addrgenmode none")
            namespace.ip(f"link set {name} mtu 16000 txqlen 10000 up")
            ends.append(sockets.enter_context(namespace.socket(socket.AF_PACKET, socket.SOCK_RAW)))
            ends[-1].bind((name, EXPERIMENTAL_PROTOCOL))
            ends[-1].settimeout(30)
        yield namespace, *ends


@contextlib.contextmanager
def forwarding(namespace, left, right, **parameters):
    with namespace.entered(), boot("L2Forward", "--net", right, net=left, ip=None, ports=(), **parameters) as guest:
        guest.wait_for_output("forwarding")
        yield guest


def counters(guest):
    assert guest.stop() == 0
    lines = re.findall(r"^card \d: (.*)", guest.output, re.MULTILINE)
    return [{name: int(value) for name, value in re.findall(r"(\w+) (\d+)", line)} for line in lines]


def frame(size):
    return HEADER + random.Random(size).randbytes(size - len(HEADER))


def assert_forwards(source, target, sizes):
    for start in range(0, len(sizes), 16):
        burst = [frame(size) for size in sizes[start : start + 16]]
        for sent in burst:
            source.send(sent)
        assert [target.recv(65536) for _ in burst] == burst


@pytest.mark.parametrize("machine", ["microvm", "pc"])
def test_frames_of_every_size_pass_unchanged_and_in_order(machine):
    sizes = range(len(HEADER), 1515)
    with (
        two_taps() as (namespace, left, right),
        forwarding(namespace, "tap:left", "tap:right", machine=machine) as guest,
    ):
        assert_forwards(left, right, sizes)
        assert_forwards(right, left, sizes)
        left.send(frame(9023))
        assert_forwards(left, right, [4000, 9022])
        assert counters(guest) == [
            {"received": len(sizes) + 2, "oversized": 1, "sent": len(sizes), "dropped": 0},
            {"received": len(sizes), "oversized": 0, "sent": len(sizes) + 2, "dropped": 0},
        ]


def test_two_guests_forward_over_a_link_and_count_what_it_cannot_take(link):
    with (
        two_taps() as (namespace, left, right),
        forwarding(namespace, "tap:left", link) as first,
        forwarding(namespace, link, "tap:right") as second,
    ):
        assert_forwards(left, right, range(60, 124))
        os.kill(second.guest.pid, signal.SIGSTOP)
        for _ in range(3000):
            left.send(frame(1000))
        wait_until(lambda: sum(queue_progress(first, "virtio-net", 0)) == 3064, what="the frames to arrive")
        incoming, outgoing = counters(first)
        assert outgoing["dropped"] > 0
        assert outgoing["sent"] + outgoing["dropped"] == incoming["received"]


def test_the_rules_hold_beside_a_network_stack(link):
    with boot("packets_mistakes.pas", "--net", link, "--net", link, net="tap", cores=2) as guest:
        guest.wait_for_output("finished")
        guest.connect().close()
        assert guest.stop() == 0


@pytest.mark.parametrize("program", ["packets_crossing.pas", "packets_longest.pas"])
def test_a_frame_crosses_between_two_nics(program, link):
    check_guest(program, "--net", link, "--net", link, net="tap", cores=2)


@pytest.mark.parametrize("program", ["UdpKeyValue", "DatagramKeyValue"])
def test_both_stores_give_the_same_answers(program):
    longest = random.Random(1).randbytes(1472 - len(b"SET k "))
    conversation = [
        (b"GET k", b"NONE"),
        (b"SET k one two", b"OK"),
        (b"SET kk ", b"OK"),
        (b"GET k", b"VALUE one two"),
        (b"GET kk", b"VALUE "),
        (b"SET k " + longest, b"OK"),
        (b"GET k", b"VALUE " + longest),
        (b"DEL k", b"OK"),
        (b"DEL k", b"NONE"),
        *((wrong, b"ERROR") for wrong in (b"", b"GET", b"GET ", b"GET k k", b"SET k", b"SET  v", b"PUT k")),
    ]
    with boot(program, net="tap", ports=[f"{STORE_PORT}/udp"], wait=program != "UdpKeyValue") as guest:
        if program == "UdpKeyValue":
            guest.wait_for_output("serving")
        with guest.namespace.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
            client.settimeout(30)
            client.connect(guest.address)
            for request, reply in conversation:
                client.send(request)
                assert client.recv(2000) == reply
        assert guest.stop() == 0


def test_an_image_holds_packets_or_the_stack_only_if_it_uses_them():
    def symbols(program):
        return subprocess.run(["nm", build_image(program).symbols], capture_output=True, text=True, check=True).stdout

    assert "KERNEL.NET.LINK.RAW" in symbols("L2Forward")
    assert "KERNEL.NET.TCP" not in symbols("L2Forward")
    assert "KERNEL.NET.LINK.RAW" not in symbols("Echo")


def test_the_manual_s_program_mirrors_frames(tmp_path):
    source = tmp_path / "Mirror.pas"
    source.write_text(re.search(r"```pascal\n(.*?)```", (ROOT / "docs" / "packets.md").read_text(), re.DOTALL)[1])
    with (
        two_taps() as (namespace, left, _),
        namespace.entered(),
        boot(source, net="tap:left", ip=None, ports=()) as guest,
    ):
        wait_until(lambda: is_set_up(guest, "virtio-net", 0), what="the NIC to be opened")
        left.send(frame(100))
        mirrored = left.recv(200)
        assert (mirrored[:6], mirrored[12:]) == (HEADER[6:12], frame(100)[12:])
        assert guest.stop() == 0
        assert guest.output == "1 frames mirrored\n"


def test_each_core_polls_a_queue_of_its_own():
    with boot("packets_cores.pas", net="multiqueue", cores=2, ports=()) as guest:
        guest.wait_for_output("polling")
        guest.namespace.ip("neighbour add 10.0.0.2 lladdr 02:00:00:00:00:02 dev tap0")
        with guest.namespace.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
            for port in range(1000, 1064):
                client.sendto(b"flow", ("10.0.0.2", port))
        assert guest.wait() == 0
        assert sorted(guest.output.splitlines()) == ["core 0 was reached", "core 1 was reached", "polling"]
