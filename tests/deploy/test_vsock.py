"""Ports published over vsock: the relay, the back end and its patches, with a real guest."""

import os
import random
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from anoa import offers
from harness import boot, run_builder, wait_until


@pytest.fixture(scope="module")
def echo():
    with boot("Echo", net="vsock") as guest:
        yield guest


def back_end(guest):
    """Its folder in /proc."""
    return guest.guest.network.vsock.path.parent.parent


def is_full(client):
    """A condition: bytes wait to be read, and no more have come since it last looked."""
    waiting = [0]

    def condition():
        waiting.append(len(client.recv(1 << 24, socket.MSG_PEEK)))
        return waiting[-1] == waiting[-2]

    return condition


def test_a_thousand_clients_are_served():
    with boot("HelloWorld", net="vsock") as hello:
        report = subprocess.check_output(["ab", "-q", "-c", "1000", "-n", "3000", f"{hello.url}/"], text=True)
        process = back_end(hello)
    assert "Complete requests:      3000\nFailed requests:        0\n" in report
    assert not process.exists()


def test_a_long_echo_reaches_a_late_reader_after_a_half_close(echo):
    data = random.Random(1).randbytes(10 << 20)
    with echo.connect(timeout=60) as client, ThreadPoolExecutor() as pool:
        pool.submit(lambda: (client.sendall(data), client.shutdown(socket.SHUT_WR)))
        wait_until(is_full(client), what="the client's buffer to fill")
        assert client.makefile("rb").read() == data


def test_clients_that_vanish_leave_nothing_open(echo):
    before = len(os.listdir(back_end(echo) / "fd"))
    for size in (0, 1, 100_000, 1_000_000):
        with echo.connect() as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.sendall(b"!")
            assert client.recv(1) == b"!"
            client.send(bytes(size))
    wait_until(lambda: len(os.listdir(back_end(echo) / "fd")) <= before)


def test_an_open_connection_lets_the_back_end_sleep(echo):
    def is_asleep():
        return all(") S " in (thread / "stat").read_text() for thread in (back_end(echo) / "task").iterdir())

    with echo.connect() as client:
        client.sendall(b"!")
        assert client.recv(1) == b"!"
        wait_until(lambda: all(is_asleep() for _ in range(20)))


@pytest.mark.skipif(not offers.why_no_vhost_vsock(), reason="vhost-vsock would stand in for it")
def test_a_missing_back_end_is_explained(tmp_path):
    environment = {**os.environ, "XDG_DATA_HOME": str(tmp_path)}
    result = run_builder("-r", "Echo", "--net", "vsock", "-p", "0:80", env=environment)
    assert (result.returncode, result.stderr) == (1, "anoa: the vsock back end is not installed; add --setup\n")


def test_a_client_learns_that_the_guest_has_died():
    with boot("Echo", net="vsock") as doomed, doomed.connect() as client:
        client.sendall(b"!")
        assert client.recv(1) == b"!"
        doomed.guest.kill()
        assert client.recv(1) == b""
