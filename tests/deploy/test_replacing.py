"""Replacing a serving version: no client notices."""

import contextlib
import os
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import Namespace, free_port, wait_until


def relay_of(site):
    return int(re.search(r'"relay",pid=(\d+)', subprocess.getoutput(f"ss -Hltnp sport = {site.port}"))[1])


@pytest.mark.parametrize(
    ("net", "flags", "versions"), [("isolated", [], 20), ("vsock", [], 4), ("isolated", ["--stop-first"], 3)]
)
def test_no_request_fails_under_load(site, net, flags, versions):
    site.deploy(0, net=net)
    with site.under_load() as await_version:
        await_version(0)
        for version in range(1, versions + 1):
            site.deploy(version, *flags, net=net)
            assert site.get() == str(version)
        await_version(versions)
    wait_until(lambda: site.log().count("has stopped: the program ended with exit code 0") == versions)


def test_the_relay_holds_the_port_and_a_burst_gets_through(site):
    for version in (1, 2):
        site.deploy(version)
        report = subprocess.check_output(["ab", "-q", "-c500", "-n1000", f"http://127.0.0.1:{site.port}/"], text=True)
        assert "Failed requests:        0\n" in report
    wait_until(lambda: site.status()["draining"] == 0)
    listeners = subprocess.check_output(["ss", "-Hltnp", f"sport = {site.port}"], text=True)
    status = site.status()
    assert set(map(int, re.findall(r"pid=(\d+)", listeners))) == {relay_of(site), status["supervisor"]}
    assert b"LD_PRELOAD" not in Path(f"/proc/{status['pid']}/environ").read_bytes()
    assert int(listeners.split()[2]) > 1


def test_a_killed_relay_is_replaced_when_its_first_version_is_long_gone(site):
    for version in (1, 2):
        site.deploy(version)
    killed = relay_of(site)
    os.kill(killed, signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{killed}").exists())
    assert site.get() == "2"


def test_a_client_on_its_way_to_the_old_guest_is_answered(site):
    site.deploy("old")
    old = site.status()["pid"]
    os.kill(old, signal.SIGSTOP)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", site.port), 60)) for _ in range(50)]
        for client in clients:
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        site.deploy("new")
        os.kill(old, signal.SIGCONT)
        assert {client.makefile().read()[-3:] for client in clients} == {"old"}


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


def test_a_port_that_was_chosen_freely_can_be_named(site):
    site.port = 0
    site.deploy(1)
    chosen = site.status()["ports"][0]["host"]
    for version, port in enumerate((chosen, 0, chosen), 2):
        site.port = port
        assert site.run(*site.words("bad", "-e", "FAULT=raises")).returncode == 1
        site.deploy(version)
        assert (site.get(port=chosen), len(site.status()["ports"])) == (str(version), 1)


def test_a_udp_port_moves_to_the_new_version(site):
    with Namespace() as namespace, namespace.entered(), socket.socket(type=socket.SOCK_DGRAM) as client:
        for version in ("one", "two"):
            result = site.run(*site.udp_words(version))
            assert result.returncode == 0, result.stderr
            assert site.ask_udp(client) == version
