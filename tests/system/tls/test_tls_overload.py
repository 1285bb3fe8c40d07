"""A small guest with no roots of its own: crowds of TLS clients, and its stop."""

import contextlib
import select
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import crowd, tls, wait_until, web
from harness.tls import ask, connect


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    crowd.allow_many_sockets()
    files = tls.Files(tmp_path_factory.mktemp("tls"))
    with tls.boot_probe(files, cores=1, memory="24M", arguments=["few", "3000"], env={}) as guest:
        yield guest


def status_of(guest, target):
    with connect(guest) as connection:
        connection.sendall(crowd.get(target))
        return int(connection.recv(999).split()[1])


def evictions(guest):
    with connect(guest) as connection:
        connection.sendall(crowd.get("/memory"))
        (response,) = web.parse_responses(connection.recv(999))
    return int(response.body.split()[1]) if response.status == 200 else None


def greet(guest, stack, count):
    """Clients that go no further than their first message, which all send at once."""
    hello = tls.client_hello(guest.files.client_context())
    wires = [stack.enter_context(guest.connect(tls.HTTPS)) for _ in range(count)]
    for wire in wires:
        wire.sendall(hello)
    return wires


def has_heard(wire):
    return bool(select.select([wire], [], [], 0)[0])


def test_handshakes_wait_for_open_connections_and_take_bounded_memory(probe):
    with connect(probe) as earlier, contextlib.ExitStack() as stack:
        wires = greet(probe, stack, 120)
        assert ask(earlier, "/echo", b"first") == b"first"
        assert sum(map(has_heard, wires)) < len(wires) // 2
        # They do not all fit, so the first is reset. Its timeout would have closed it.
        with pytest.raises(ConnectionResetError):
            web.read_to_end(wires[0])
        assert ask(earlier, "/echo", b"still") == b"still"


def fill_with_idle(guest, stack):
    connection = stack.enter_context(connect(guest))
    connection.sendall(crowd.get("/healthz"))


def fill_with_half_records(guest, stack):
    connection = stack.enter_context(connect(guest, tls.ECHO))
    socket.socket.sendall(connection, b"\x17\x03\x03\x40\x00" + bytes(16000))


def fill_with_unread_replies(guest, stack):
    connection = stack.enter_context(connect(guest))
    connection.sendall(crowd.get("/stream?pieces=10000"))


@pytest.mark.parametrize("add_client", [fill_with_idle, fill_with_half_records, fill_with_unread_replies])
def test_clients_that_hold_memory_are_dropped(probe, add_client):
    wait_until(lambda: evictions(probe) is not None)
    before = evictions(probe)
    with connect(probe, tls.ECHO) as session, contextlib.ExitStack() as stack:
        for _ in range(300):
            for _ in range(8):
                with contextlib.suppress(ConnectionError, ssl.SSLError):
                    add_client(probe, stack)
            assert status_of(probe, "/healthz") == 200
            if evictions(probe) != before:
                break
        wait_until(lambda: (evictions(probe) or 0) > before)
        session.sendall(b"kept")
        assert session.recv(9) == b"kept"
    assert "a service's handler" not in probe.errors


def test_the_distribution_s_roots_are_trusted_by_default(probe, tmp_path):
    """Nobody here has such a root's key. But a forged signature can only be found out with the root at hand."""
    root, key = "/usr/share/ca-certificates/mozilla/ISRG_Root_X2.crt", probe.files.ada.key
    forge = f"""openssl x509 -in {root} -key {key} -out root.pem &&
        openssl req -new -subj /CN=host.test -key {key} | openssl x509 -req -CA root.pem -CAkey {key} -out forged.pem"""
    subprocess.run(forge, shell=True, cwd=tmp_path, check=True)
    wait_until(lambda: status_of(probe, "/session") == 200)
    with tls.https_server(probe, (tmp_path / "forged.pem", key)) as port:
        assert tls.call(probe, "fetch", host="host.test", port=port).endswith("certificate signature failure")


def test_a_stop_ends_streams_and_idle_connections_with_close_notify(probe):
    wait_until(lambda: status_of(probe, "/session") == 200)
    with connect(probe) as events, connect(probe) as idle, probe.connect(tls.HTTPS) as silent:
        events.sendall(crowd.get("/events"))
        web.read_until(events, b"data: first\n\n")
        with ThreadPoolExecutor(1) as pool:
            exit_code = pool.submit(probe.stop)
            assert b"data: last" in web.read_to_end(events)
            assert (idle.recv(1), silent.recv(1), exit_code.result()) == (b"", b"", 0)
    assert "grace period" not in probe.errors
