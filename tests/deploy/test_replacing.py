"""Replacing a serving version: no client notices."""

import contextlib
import http.client
import re
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Namespace, free_port, wait_until


@contextlib.contextmanager
def constant_load(site):
    """Clients with and without keep-alive, none of which retries. Gives a call that waits until all see a version."""
    is_over = threading.Event()
    seen = [[] for _ in range(4)]

    def ask(versions, headers):
        # It connects again only after an answer that says `Connection: close`.
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", site.port, timeout=60)) as connection:
            while not is_over.wait(0.002):
                connection.request("GET", "/", headers=headers)
                response = connection.getresponse()
                assert response.status == 200
                versions.append(int(response.read()))

    with ThreadPoolExecutor(len(seen)) as pool:
        clients = list(map(pool.submit, [ask] * len(seen), seen, [{}, {"Connection": "close"}] * 2))

        def have_seen(version):
            for client in clients:
                assert not client.done(), client.exception()
            return all(versions[-1:] == [version] for versions in seen)

        try:
            yield lambda version: wait_until(lambda: have_seen(version))
        finally:
            is_over.set()
    for client, versions in zip(clients, seen, strict=True):
        client.result()
        assert versions == sorted(versions)


@pytest.mark.parametrize(
    ("net", "flags", "versions"), [("isolated", [], 20), ("vsock", [], 4), ("isolated", ["--stop-first"], 3)]
)
def test_no_request_fails_under_load(site, net, flags, versions):
    site.deploy(0, net=net)
    with constant_load(site) as await_version:
        await_version(0)
        for version in range(1, versions + 1):
            site.deploy(version, *flags, net=net)
            assert site.get() == str(version)
        await_version(versions)
    wait_until(lambda: site.log().count("has stopped: the program ended with exit code 0") == versions)


def test_qemu_itself_serves_the_port_and_a_burst_gets_through(site):
    for version in (1, 2):
        site.deploy(version)
        report = subprocess.check_output(["ab", "-q", "-c500", "-n1000", f"http://127.0.0.1:{site.port}/"], text=True)
        assert "Failed requests:        0\n" in report
    wait_until(lambda: site.status()["draining"] == 0)
    listeners = subprocess.check_output(["ss", "-Hltnp", f"sport = {site.port}"], text=True)
    status = site.status()
    assert set(map(int, re.findall(r"pid=(\d+)", listeners))) == {status["pid"], status["supervisor"]}
    assert int(listeners.split()[2]) > 1


def test_a_relay_stands_in_when_qemu_cannot_load_the_library(site, tmp_path):
    wrapper = tmp_path / "qemu-system-x86_64"
    wrapper.write_text(f'#!/bin/sh\nunset LD_PRELOAD\nexec {shutil.which(wrapper.name)} "$@"\n')
    wrapper.chmod(0o755)
    site.environment["PATH"] = f"{tmp_path}:{site.environment['PATH']}"
    site.deploy(0)
    with constant_load(site) as await_version:
        await_version(0)
        site.deploy(1)
        await_version(1)


def test_the_network_may_change_between_versions(site):
    with Namespace() as namespace, namespace.entered():
        for net in ("user", "vsock", "isolated"):
            site.deploy(net, net=net)
            assert site.get() == net


def test_the_old_version_finishes_its_requests_while_the_new_one_serves(site):
    site.deploy("old")
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(site.get, "/slow")
        wait_until(lambda: "a slow request has begun" in site.log())
        site.deploy("new")
        assert (site.get(), site.status()["draining"]) == ("new", 1)
        site.signal("finish")
        assert slow.result() == "old"
    wait_until(lambda: "finished old" in site.log())


def test_stop_first_never_runs_two_and_holds_clients_meanwhile(site):
    site.deploy("old")
    with site.start(*site.words("new", "--stop-first", "-e", "FAULT=waits")) as builder:
        wait_until(lambda: "starting new" in site.log())
        assert "finished old" in site.log().partition("starting new")[0]
        with socket.create_connection(("127.0.0.1", site.port), 60) as client:
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            site.signal("ready")
            assert client.makefile().read().endswith("new")
        assert builder.wait(60) == 0


def test_ports_come_and_go_with_versions(site):
    extra = free_port()
    site.deploy(1)
    site.deploy(2, "-p", f"{extra}:80")
    assert (site.get(), site.get(port=extra)) == ("2", "2")
    site.deploy(3)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", extra))
    assert site.get() == "3"


def test_a_udp_port_moves_to_the_new_version(site, tmp_path):
    program = tmp_path / "Udp.pas"
    program.write_text("""
        uses Sockets, SysUtils;
        var Handle: TSocket; Address: TInetSockAddr; Size: TSockLen = SizeOf(Address); Version: string; Letter: Char;
        begin
          Version := GetEnvironmentVariable('VERSION');
          Handle := FpSocket(AF_INET, SOCK_DGRAM, 0);
          Address.sin_family := AF_INET;
          Address.sin_port := htons(53);
          FpBind(Handle, @Address, Size);
          while FpRecvFrom(Handle, @Letter, 1, 0, @Address, @Size) = 1 do
            FpSendTo(Handle, PChar(Version), Length(Version), 0, @Address, Size);
        end.""")
    with Namespace() as namespace, namespace.entered(), socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(30)
        for version in ("one", "two"):
            result = site.run("--deploy", program, "-p", "5353:53/udp", "-e", f"VERSION={version}")
            assert result.returncode == 0, result.stderr
            client.sendto(b"?", ("127.0.0.1", 5353))
            assert client.recv(9).decode() == version
