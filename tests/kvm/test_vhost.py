"""Taps and vsock through the host's kernel."""

import contextlib
import socket

import pytest

from anoa.errors import BuilderError
from anoa.net import ports, relay
from anoa.settings import Port
from harness import boot, wait_until
from harness.echoing import assert_echoes, read_to_end

PROGRAM = "device_echo.pas"


def cores_that_answer(guest):
    return {int(read_to_end(guest.connect(81)).split()[0]) for _ in range(32)}


@pytest.mark.parametrize(
    ("machine", "net", "choice"),
    [
        ("microvm", "tap", "one queue; a tap made with multi_queue has one a core"),
        ("pc", "multiqueue", "2 queues"),
    ],
)
def test_a_tap_takes_vhost_net(machine, net, choice):
    with boot(PROGRAM, machine=machine, net=net, cores=2, ports=[80, 81]) as guest:
        assert guest.guest.network.choices == [f"tap0 goes through vhost-net, with {choice}"]
        monitor = guest.guest.monitor
        (nic,) = (device["path"] for device in monitor.call("x-query-virtio") if device["name"] == "virtio-net")
        assert monitor.call("x-query-virtio-status", path=nic)["vhost-started"]
        for size in (1, 4021, 300_000):
            assert_echoes(guest, size)
        assert cores_that_answer(guest) == {0, 1}
        assert guest.stop() == 0


@pytest.fixture(scope="module")
def first():
    with boot(PROGRAM, net="vsock", machine="microvm", ports=[80, 81, 82]) as guest:
        yield guest


@pytest.fixture(scope="module")
def second():
    with boot(PROGRAM, net="vsock", machine="pc", cores=2, ports=[80, 81]) as guest:
        yield guest


def test_each_guest_gets_a_context_identifier_of_its_own(first, second):
    for guest, cores in ((first, {0}), (second, {0, 1})):
        assert_echoes(guest, 300_000)
        assert cores_that_answer(guest) == cores
    assert first.guest.network.vsock.cid != second.guest.network.vsock.cid


def test_a_context_identifier_that_is_taken_is_refused(first):
    cid = first.guest.network.vsock.cid
    refusal = pytest.raises(BuilderError, match=f"another guest has the context identifier {cid}")
    with refusal, boot(PROGRAM, "--vsock-cid", cid, net="vsock"):
        pass


def test_the_guest_calls_the_host(first):
    with first.listen_on_vsock(7007) as listener:
        read_to_end(first.connect(82))
        with listener.accept()[0] as call:
            call.settimeout(30)
            assert call.recv(1) == b"0"


@contextlib.contextmanager
def relay_to(target):
    listener = ports.reserve(Port("127.0.0.1", 0, 80))
    with contextlib.closing(relay.Relay(relay.executable(), listener, target)) as started:
        yield started, lambda: socket.create_connection(listener.getsockname(), 60)


def test_a_guest_that_is_slow_to_accept_holds_up_no_other_client(first, second):
    with relay_to(first.guest.network.vsock.target(80)) as (port, connect), contextlib.ExitStack() as stack:

        def connecting():
            """Only connections to earlier targets are counted."""
            port.route(first.guest.network.vsock.target(80))
            return port.unheard()

        first.guest.monitor.call("stop")
        try:
            waiting = [stack.enter_context(connect()) for _ in range(20)]
            wait_until(lambda: connecting() == len(waiting))
            port.route(second.guest.network.vsock.target(81))
            assert read_to_end(connect()).endswith(b" vsock:2")
        finally:
            first.guest.monitor.call("cont")
        for client in waiting:
            client.sendall(b"!")
            assert client.recv(1) == b"!"
        assert port.unheard() == 0


def test_a_client_of_a_closed_port_is_reset(first):
    with relay_to(first.guest.network.vsock.target(99)) as (_, connect), pytest.raises(ConnectionResetError):
        read_to_end(connect())
