"""Services over vsock, through the real back end, or with --kvm through vhost-vsock."""

import re
import socket
import subprocess

import pytest

from harness import boot
from harness.echoing import assert_echoes, read_to_end

MEBIBYTE = 1 << 20
SET_UPS = {"mmio": {}, "pci-two-cores": {"machine": "pc", "cores": 2}}


@pytest.fixture(scope="module", params=SET_UPS)
def echo(request):
    with boot("device_echo.pas", net="vsock", ports=[80, 81, 82], memory="32M", **SET_UPS[request.param]) as guest:
        guest.cores = {str(core).encode() for core in range(SET_UPS[request.param].get("cores", 1))}
        yield guest


def test_ten_mebibytes_echo_exactly(echo):
    assert_echoes(echo, 10 * MEBIBYTE)


def test_more_than_the_guest_s_memory_passes_to_a_late_reader(echo):
    assert_echoes(echo, 40 * MEBIBYTE, reader_delay=1)


def test_a_half_close_still_gets_its_reply(echo):
    connection = echo.connect()
    connection.sendall(b"last words")
    connection.shutdown(socket.SHUT_WR)
    assert read_to_end(connection) == b"last words"


def test_connections_reach_every_core_and_name_their_peer(echo):
    assert {read_to_end(echo.connect(81)) for _ in range(32)} == {core + b" vsock:2" for core in echo.cores}


def test_every_core_connects_to_the_host(echo):
    callers = set()
    with echo.listen_on_vsock(7007) as listener:
        for _ in range(32):
            read_to_end(echo.connect(82))
            with listener.accept()[0] as call:
                call.settimeout(30)
                callers.add(call.recv(1))
                call.sendall(b"!")
                assert call.recv(1) == b"!"
    assert callers == echo.cores


def test_clients_are_admitted_while_the_guest_is_connected_to_the_host():
    with boot("device_echo.pas", net="vsock", ports=[80, 82]) as guest, guest.listen_on_vsock(7007) as listener:
        read_to_end(guest.connect(82))
        with listener.accept()[0]:
            for _ in range(16):
                assert_echoes(guest, 1)


@pytest.mark.parametrize("cores", [1, 2])
def test_a_thousand_clients_at_once(cores):
    with boot("HelloWorld", net="vsock", cores=cores) as guest:
        command = ["ab", "-q", "-s", "60", "-c", "1000", "-n", "3000", f"{guest.url}/"]
        report = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
        assert re.search(r"Complete requests: +3000\nFailed requests: +0\n", report), report
        assert guest.stop() == 0
