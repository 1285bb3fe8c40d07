"""A layer between a port and a service, as TLS would be. The cipher is described in cipherlayer.pas."""

import contextlib
import http.client
import io
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import HOST_ADDRESS, boot, wait_until
from harness.streaming import check_echo

COMMANDS, ISOLATED, ECHO, TWO_LAYERS, EXCLUSIVE, HASTY, HTTP = 81, 82, 83, 84, 85, 86, 443


class Cipher(io.RawIOBase):
    """The client's side of the layer. It has as much of a socket as it needs below it, and as http.client needs."""

    def __init__(self, below, key=0x5A):
        self.below, self.wire, self.decoded, self.ended = below, below.makefile("rb"), b"", False
        self.table = bytes(byte ^ key for byte in range(256))
        self.sizes = random.Random(key)
        assert self.wire.read(4) == b"key?"
        below.sendall(bytes([key]))
        assert self.wire.read(5) == b"ready"
        self.file = io.BufferedReader(self)

    def records(self, data):
        position = 0
        while piece := data[position : position + self.sizes.randint(1, 0xFFFF)]:
            position += len(piece)
            yield len(piece).to_bytes(2, "big") + piece.translate(self.table)

    def sendall(self, data):
        self.below.sendall(b"".join(self.records(data)))

    def finish(self):
        self.below.sendall(bytes(2))

    def readable(self):
        return True

    def readinto(self, buffer):
        if not self.decoded and not self.ended:
            header = self.wire.read(2)
            assert len(header) == 2, "the stream ends with closing words"
            self.decoded = self.wire.read(int.from_bytes(header, "big")).translate(self.table)
            self.ended = not self.decoded
        count = min(len(buffer), len(self.decoded))
        buffer[:count], self.decoded = self.decoded[:count], self.decoded[count:]
        return count

    def makefile(self, _):
        return self.file

    def ask(self, line):
        self.sendall(line + b"\n")
        return self.file.readline().strip()

    def request(self, head, body=b""):
        self.sendall(head + b" HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: count\r\n")
        self.sendall(b"Content-Length: %d\r\n\r\n" % len(body) + body)
        status = int(self.file.readline().split()[1])
        return status, self.file.read(int(http.client.parse_headers(self.file).get("Content-Length", 0)))


def boot_probe(**parameters):
    return boot("layer_probe.pas", "--debug", ports=[COMMANDS], net="multiqueue", cores=2, memory="32M", **parameters)


@pytest.fixture(scope="module")
def probe():
    with boot_probe() as guest:
        yield guest


@contextlib.contextmanager
def connect(guest, port):
    with guest.connect(port) as wire:
        client = Cipher(wire)
        with client.wire:
            if port == COMMANDS:
                assert client.file.readline() == f"hello {HOST_ADDRESS}\n".encode()
            yield client


def wait_for_close(guest, client, finished):
    guest.wait_for_output(f"{client.below.getsockname()[1]} closed, finished: {str(finished).upper()}\n")


def drain(wire):
    with contextlib.suppress(ConnectionResetError), wire.makefile("rb") as file:
        return file.read()
    return b""


def test_records_are_whole_however_they_arrive(probe):
    with connect(probe, COMMANDS) as client:
        client.below.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in b"".join([*client.records(b"on"), *client.records(b"e\ntwo\n")]):
            client.below.send(bytes([byte]))
        assert client.file.read(8) == b"one\ntwo\n"


def test_closing_words_follow_what_is_pending(probe):
    with connect(probe, COMMANDS) as client:
        client.sendall(b"last\n")
        assert client.file.read() == b"x" * 2_000_000
        assert client.wire.read() == b""


def test_a_peer_that_has_finished_gets_its_answers(probe):
    with connect(probe, COMMANDS) as client:
        client.sendall(b"one\ntwo\n")
        client.finish()
        client.below.shutdown(socket.SHUT_WR)
        assert client.file.read() == b"one\ntwo\n"
        wait_for_close(probe, client, finished=True)


def test_an_end_without_closing_words_is_a_reset(probe):
    with connect(probe, COMMANDS) as client:
        client.below.shutdown(socket.SHUT_WR)
        wait_for_close(probe, client, finished=False)


def test_abort_resets_the_wire(probe):
    with connect(probe, COMMANDS) as client, pytest.raises(ConnectionResetError):
        client.ask(b"abort")


def test_a_failed_handshake_never_reaches_the_service(probe):
    with probe.connect(COMMANDS) as wire:
        wire.sendall(bytes(1))
        assert drain(wire) == b"key?"
        wait_until(lambda: "a weak key" in probe.errors)
        with connect(probe, COMMANDS) as later:
            later.finish()
            wait_for_close(probe, later, finished=True)
        assert f"{wire.getsockname()[1]} closed" not in probe.output


def test_a_handshake_has_a_timeout(probe):
    with probe.connect(HASTY) as wire:
        assert drain(wire) == b"key?"


def test_a_handshake_counts_against_the_service_s_limit(probe):
    def is_greeted():
        with contextlib.suppress(ConnectionResetError), probe.connect(EXCLUSIVE) as wire:
            return wire.recv(4) == b"key?"
        return False

    with probe.connect(EXCLUSIVE) as first:
        assert first.recv(4) == b"key?"
        assert not is_greeted()
    wait_until(is_greeted)


def test_a_slow_reader_holds_the_writer_back(probe):
    with connect(probe, ECHO) as client:
        check_echo(client.sendall, client.file.read, 24, held_back=client.below)


def test_a_layer_can_lie_on_another(probe):
    with connect(probe, TWO_LAYERS) as lower:
        upper = Cipher(lower, key=0x33)
        check_echo(upper.sendall, upper.file.read, 1)
        upper.finish()
        assert (upper.file.read(), lower.file.read()) == (b"", b"")


def test_under_an_isolated_service(probe):
    for _ in range(3):
        with connect(probe, ISOLATED) as client:
            assert [client.ask(b"a"), client.ask(b"b")] == [b"1 a", b"2 b"]


def test_across_a_hand_over(probe):
    with connect(probe, COMMANDS) as client:
        assert [client.ask(b"count\nearly"), client.ask(b"late")] == [b"1 early", b"2 late"]


def test_under_http_and_across_an_upgrade(probe):
    with connect(probe, HTTP) as client:
        assert client.request(b"POST /") == (200, b"1 0")
        assert client.request(b"POST /", bytes(300_000)) == (200, b"2 300000")
        assert client.request(b"GET /count") == (101, b"")
        assert client.ask(b"a") == b"1 a"


def test_it_outlasts_isolated_requests_and_closes_properly_in_a_stop():
    with boot_probe(arguments=["isolated"]) as guest, connect(guest, HTTP) as client, ThreadPoolExecutor(1) as pool:
        assert [client.request(b"POST /", bytes(size))[1] for size in (0, 99_999, 1)] == [b"1 0", b"1 99999", b"1 1"]
        exit_code = pool.submit(guest.stop)
        assert client.file.read() == b""
        assert exit_code.result() == 0
        assert guest.errors == ""
