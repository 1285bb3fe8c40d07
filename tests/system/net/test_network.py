"""The network stack against Linux's, over a tap."""

import contextlib
import http.client
import random
import re
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import GUEST_ADDRESS, HOST_ADDRESS, Namespace, boot, wait_until
from harness.wire import sealed

MIB = 2**20
DATA = random.Random(4).randbytes(4 * MIB)
SETUPS = {
    "one core": {"net": "tap"},
    "one queue": {"net": "tap", "cores": 3},
    "multiqueue": {"net": "multiqueue", "cores": 2},
}


def boot_probe(*flags, **parameters):
    return boot("net_probe.pas", *flags, **{"ports": [80, 81, "7/udp"], "net": "tap", **parameters})


@pytest.fixture(scope="module", params=SETUPS)
def probe(request):
    with boot_probe(**SETUPS[request.param]) as guest:
        yield guest


def get(guest, path):
    with guest.entered(), contextlib.closing(http.client.HTTPConnection(*guest.address_of(81), timeout=30)) as client:
        client.request("GET", path)
        return client.getresponse().read().decode()


def on_each_core(guest, name):
    return [int(word) for word in re.search(f"^{name} (.*)", get(guest, "/status"), re.MULTILINE)[1].split()]


def total(guest, name):
    return sum(on_each_core(guest, name))


def wait_until_clean(guest):
    """Until only the connection that asks is left."""
    wait_until(lambda: total(guest, "Connections") == 1, 60, "the connections to be cleaned up")


def check_echo(client, data, repeats=1):
    def write():
        for _ in range(repeats):
            client.sendall(data)
        client.shutdown(socket.SHUT_WR)

    with client, client.makefile("rb") as reader, ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        assert all(reader.read(len(data)) == data for _ in range(repeats))
        assert reader.read() == b""
        writing.result()


def filter_bridge(guest, rule):
    chain = f"table bridge test {{ chain forward {{ type filter hook forward priority 0; {rule}; }}; }}"
    guest.link.run("nft", "-f", "-", input=f"flush ruleset\n{chain}\n")


def ab(guest, *flags):
    output = guest.namespace.run("ab", "-q", *flags, f"http://{GUEST_ADDRESS}:81/", timeout=600).stdout
    assert re.search(r"Failed requests: +0\n", output) and "Non-2xx" not in output, output


def test_echo_is_exact_for_every_size(probe):
    check_echo(probe.connect(), b"")
    with probe.connect() as client, client.makefile("rb") as reader:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for size in range(1, 3100):
            client.sendall(DATA[size : 2 * size])
            assert reader.read(size) == DATA[size : 2 * size]


def test_echo_is_exact_for_100_mib(probe):
    check_echo(probe.connect(), DATA, 25)


def test_every_core_gets_connections(probe):
    before = on_each_core(probe, "ConnectionsAccepted")
    ab(probe, "-n", 1000, "-c", 100)
    assert all(new - old > 100 for old, new in zip(before, on_each_core(probe, "ConnectionsAccepted"), strict=True))


def test_closed_ports_are_refused(probe):
    with pytest.raises(ConnectionRefusedError):
        probe.connect(90)
    with probe.namespace.socket(socket.AF_INET, socket.SOCK_DGRAM) as client, pytest.raises(ConnectionRefusedError):
        client.settimeout(30)
        client.connect((GUEST_ADDRESS, 90))
        client.send(b"anyone?")
        client.recv(100)


@pytest.mark.parametrize("size", [0, 57, 1473, 65507])
def test_ping_and_datagrams_of_any_size_come_back(probe, size):
    with probe.namespace.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP) as client:
        client.settimeout(30)
        client.sendto(sealed(b"\x08\0\0\0ping" + DATA[:size], 2), (GUEST_ADDRESS, 0))
        assert client.recv(65535)[20:] == sealed(b"\0\0\0\0ping" + DATA[:size], 2)
    with probe.namespace.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
        client.settimeout(30)
        client.sendto(DATA[:size], (GUEST_ADDRESS, 7))
        assert client.recv(65535) == DATA[:size]


def test_clients_that_reset_are_cleaned_up(probe):
    for size in (0, 1, 100_000):
        with probe.connect() as client:
            client.sendall(DATA[:size])
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    wait_until_clean(probe)


@pytest.mark.parametrize("offloads", [True, False])
def test_4_mib_pass_a_link_that_loses_2_percent_each_way(offloads):
    # With offloads, what the bridge drops may be 64 KiB at a time.
    switches = [] if offloads else ["csum", "guest_csum", "host_tso4", "guest_tso4", "mrg_rxbuf"]
    arguments = [word for name in switches for word in ("-global", f"virtio-net-device.{name}=off")]
    with boot_probe(net="bridge", qemu_arguments=arguments) as guest:
        guest.namespace.ip(*[] if offloads else ["link set eth0 gso_max_segs 1"])
        filter_bridge(guest, "ether type ip numgen random mod 100 < 2 counter drop")
        check_echo(guest.connect(), DATA, 4 if offloads else 1)
        assert "counter packets 0 " not in guest.link.run("nft", "list", "ruleset").stdout


def test_clients_that_vanish_are_cleaned_up():
    with boot_probe(net="bridge", env={"USER_TIMEOUT": 2}) as guest, guest.connect() as idle, guest.connect() as busy:
        idle.sendall(b"x")
        assert idle.recv(1) == b"x"
        filter_bridge(guest, "tcp sport 80 drop")
        busy.sendall(b"never acknowledged")
        wait_until(lambda: total(guest, "RetransmissionTimeouts"))
        filter_bridge(guest, "tcp sport 80 drop; tcp dport 80 drop")
        wait_until_clean(guest)
        assert total(guest, "ConnectionsTimedOut") >= 2


def stuff(client):
    """Writes without reading, until the client's own buffer is full."""
    client.setblocking(False)
    with contextlib.suppress(BlockingIOError, ConnectionError):
        while True:
            client.send(DATA)


def test_clients_that_never_read_cannot_keep_a_small_guest_s_memory():
    with (
        boot_probe(memory="12M", env={"USER_TIMEOUT": 2, "TIMEOUT_MS": 1000}) as guest,
        contextlib.ExitStack() as stack,
    ):
        clients = [stack.enter_context(guest.connect()) for _ in range(50)]
        for client in clients:
            stuff(client)

        def is_clean():
            with contextlib.suppress(ConnectionError):
                return total(guest, "Connections") == 1

        wait_until(is_clean, 90)
        check_echo(guest.connect(), DATA)


def test_linux_accepts_cookies():
    with boot_probe(cores=2, env={"HANDSHAKES": 0}) as guest:
        ab(guest, "-n", 500, "-c", 50)
        check_echo(guest.connect(), DATA)
        assert total(guest, "CookiesSent") > 500


def test_a_router_with_a_smaller_mtu_outside_the_subnet():
    option = f"ip={GUEST_ADDRESS}::{HOST_ADDRESS}:255.255.255.255:probe:eth0:off"
    with boot_probe(ip=None, kernel_options=[option], cores=2) as guest, Namespace() as far:
        with far.entered():
            holder = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        with holder:
            guest.link.ip(f"link add near up type veth peer name far netns {holder.pid}")
        guest.link.ip("address add 10.9.0.1/24 dev near", "route add 10.9.0.2 dev near mtu lock 900")
        guest.link.run("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")
        far.ip("address add 10.9.0.2/24 dev far", "link set far up", "route add default via 10.9.0.1")
        with far.entered():
            check_echo(socket.create_connection(guest.address, 30), DATA)
        assert total(guest, "SegmentsRetransmitted") > 0


def test_dhcp_from_qemu():
    with boot_probe(net="user", kernel_options=["ip=dhcp"]) as guest:
        assert get(guest, "/settings") == "10.0.2.15 255.255.255.0 10.0.2.2 10.0.2.3"


def test_a_bad_ip_option_is_explained():
    with boot_probe(ip=None, kernel_options=["ip=10.0.0.2/24"], wait=False) as guest:
        assert guest.wait(60) == 1
        assert "ip=10.0.0.2/24 is not" in guest.errors


# A process may open fewer files than the test needs connections.
HOLDER = """
import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (5100, 5100))
clients = []
for _ in range(25):
    batch = [socket.socket() for _ in range(200)]
    for client in batch:
        client.bind((sys.argv[2], 0))
        client.setblocking(False)
        client.connect_ex((sys.argv[1], 80))
    for client in batch:
        client.settimeout(60)
        client.sendall(b"a")
    assert all(client.recv(1) == b"a" for client in batch)
    clients += batch
print("open", flush=True)
input()
for client in clients:
    client.sendall(b"b")
assert all(client.recv(1) == b"b" for client in clients)
"""


def test_20000_idle_connections_fit_in_128_mib():
    with boot_probe(memory="128M") as guest, contextlib.ExitStack() as stack:
        # The receive ring gets its buffers with the first frames.
        ab(guest, "-n", 1000, "-c", 10)
        before = total(guest, "FreePages")
        holders = []
        for address in [f"10.0.0.{10 + index}" for index in range(4)]:
            guest.namespace.ip(f"address add {address}/24 dev tap0")
            with guest.entered():
                command = [sys.executable, "-c", HOLDER, GUEST_ADDRESS, address]
                holders.append(stack.enter_context(subprocess.Popen(command, stdin=-1, stdout=-1, text=True)))
            assert holders[-1].stdout.readline() == "open\n"
        assert total(guest, "Connections") > 20000
        # Less than 1 KiB each, with the service's share: so none holds a buffer.
        wait_until(lambda: before - total(guest, "FreePages") < 20000 // 4)
        check_echo(guest.connect(), DATA)
        for holder in holders:
            holder.communicate("\n")
            assert holder.returncode == 0
        wait_until_clean(guest)


def test_free_memory_is_flat_over_200000_connections():
    def free_pages_after(connections):
        ab(guest, "-n", connections, "-c", 100)
        wait_until_clean(guest)
        return total(guest, "FreePages")

    with boot_probe() as guest:
        early = free_pages_after(20_000)
        # A few frames may be on their way at either moment.
        assert abs(free_pages_after(180_000) - early) <= 4
