"""The promises of Anoa.Service, as a client sees them over each kind of device."""

import contextlib
import functools
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import HOST_ADDRESS, boot, wait_until
from harness.programs import manual_program
from harness.streaming import check_echo

SETUPS = {
    "mmio": {"net": "tap"},
    "pci": {"net": "tap", "machine": "pc"},
    "multiqueue": {"net": "multiqueue", "cores": 2},
    "vsock": {"net": "vsock"},
}


def boot_probe(setup, **parameters):
    return boot("service_probe.pas", ports=[80, 81, 82, 83], **SETUPS[setup], **parameters)


@pytest.fixture(scope="module")
def guests():
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda setup: stack.enter_context(boot_probe(setup)))


@pytest.fixture(params=SETUPS)
def setup(request):
    return request.param


@pytest.fixture
def probe(guests, setup):
    return guests(setup)


class Client:
    def __init__(self, guest, port=80):
        self.socket = guest.connect(port)
        self.file = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()

    def send(self, *lines):
        self.socket.sendall("".join(f"{line}\n" for line in lines).encode())

    def line(self):
        return self.file.readline().decode().removesuffix("\n")

    def ask(self, line):
        self.send(line)
        return self.line()

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.__exit__()

    def rest(self):
        with contextlib.suppress(ConnectionResetError):
            return self.file.read()
        return b""


def ask(guest, line):
    with Client(guest) as client:
        return client.ask(line)


def is_served(guest, echo_port):
    with contextlib.suppress(ConnectionError), Client(guest, echo_port) as client:
        return client.ask("hello") == "hello"
    return False


def wait_for_unread(guest, count):
    """On the connection that last said `track`."""
    wait_until(lambda: ask(guest, "unread") == str(count))


def check_closed_once(guest, name):
    guest.wait_for_output(f"freed {name}\n")
    told = [line for line in guest.output.splitlines() if name in line.split()]
    assert told == [f"closed {name} with 0 handlers", f"freed {name}"]


@contextlib.contextmanager
def held(guest, count=1):
    """Clients whose handlers wait until the block ends."""
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(guest)) for _ in range(count)]
        ask(guest, "release 0")
        for client in clients:
            client.send("hold")
        wait_until(lambda: ask(guest, "waiting") == str(count))
        yield clients
        ask(guest, "release 1")
        assert [client.line() for client in clients] == ["ok"] * count


def test_each_core_has_an_instance_that_serves(probe, setup):
    cores = {str(core) for core in range(SETUPS[setup].get("cores", 1))}
    probe.wait_for_output(f"started on {max(cores)}")
    assert {line.split()[-1] for line in probe.output.splitlines() if line.startswith("started")} == cores
    assert {ask(probe, "core") for _ in range(40)} == cores


def test_the_peer_is_named(probe, setup):
    with Client(probe) as client:
        address, port = client.ask("who").split()
        if setup == "vsock":
            assert address == "vsock:2"
        else:
            assert (address, int(port)) == (HOST_ADDRESS, client.socket.getsockname()[1])


def test_lines_are_whole_however_they_arrive(probe):
    with Client(probe) as client:
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.ask("track")
        for count, byte in enumerate("say größe\r".encode(), 1):
            client.socket.send(bytes([byte]))
            wait_for_unread(probe, count)
        assert client.ask("") == "größe"
        client.send(*(f"say {number}" for number in range(3000)))
        assert [client.line() for _ in range(3000)] == [str(number) for number in range(3000)]


def test_a_line_may_exceed_the_window_but_not_its_limit(probe):
    with Client(probe) as client:
        assert client.ask("length " + "a" * 999_993 + "\r") == "999993"
        client.socket.sendall(b"length " + b"a" * 999_994)
        assert client.rest() == b""
    wait_until(lambda: "sent a line of more than 1000000 bytes" in probe.errors)


def test_waiting_handlers_hold_up_no_other_connection(probe):
    with held(probe, 200):
        assert ask(probe, "say meanwhile") == "meanwhile"


def test_events_of_a_connection_wait_for_its_handler(probe):
    with Client(probe) as client:
        ask(probe, "release 0")
        client.ask("track")
        client.send("hold")
        wait_until(lambda: ask(probe, "waiting") == "1")
        client.send("say after")
        wait_for_unread(probe, len("say after\n"))
        ask(probe, "release 1")
        assert [client.line(), client.line()] == ["ok", "after"]


def test_overlapping_handlers_keep_their_variables_exceptions_and_locks(probe):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(probe)) for _ in range(60)]
        for number, client in enumerate(clients):
            client.send(f"overlap {number}")
        assert [client.line() for client in clients] == [f"{number} {number} 1" for number in range(60)]


@pytest.mark.parametrize("ending", ["hangup", "reset", "last 0", "abort", "raise", "timeout 20", "outlast"])
def test_on_close_comes_once_however_a_connection_ends(probe, ending):
    name = "by-" + ending.split()[0]
    with Client(probe) as client:
        client.ask(f"name {name}")
        if ending not in ("hangup", "reset"):
            client.send(ending)
        if ending == "outlast":
            wait_until(lambda: ask(probe, "waiting") == "1")
        if ending in ("reset", "outlast"):
            client.reset()
        elif ending != "hangup":
            client.rest()
    check_closed_once(probe, name)


def test_an_exception_is_logged_and_closes_only_its_connection(probe):
    with Client(probe) as bystander, Client(probe) as client:
        client.send("name stubborn", "raise out of luck", "say never")
        assert client.rest() == b"ok\n"
        check_closed_once(probe, "stubborn")
        wait_until(lambda: "out of luck" in probe.errors and "raised in OnClose" in probe.errors)
        assert bystander.ask("say fine") == "fine"


def test_close_sends_what_is_pending_and_nothing_later(probe):
    with Client(probe) as client:
        client.send("last 2000000")
        assert client.rest() == b"x" * 2_000_000 + b"\n"


# The host's end of vsock is a Unix socket, which tells no reset from a close.
@pytest.mark.parametrize("setup", ["mmio", "pci", "multiqueue"], indirect=True)
def test_abort_resets(probe):
    with Client(probe) as client, pytest.raises(ConnectionResetError):
        client.ask("abort")


def test_a_peer_that_has_finished_gets_its_answers_and_then_the_close(probe):
    with Client(probe) as client:
        client.send("outlast", "fill 1000000", "say end")
        client.socket.shutdown(socket.SHUT_WR)
        assert client.rest() == b"ok\n" + b"x" * 1_000_000 + b"\nend\n"


def test_a_half_closed_connection_can_be_kept_open(probe):
    with Client(probe) as client:
        client.send("keep", "deadline-at-end 20")
        client.socket.shutdown(socket.SHUT_WR)
        assert client.rest() == b"ok\nok\nyou have finished\ntimed out\n"


def test_a_timeout_counts_only_idleness(probe):
    with Client(probe) as client:
        client.send("timeout 200", "sleep 300", "sleep 100", "say busy")
        assert client.rest() == b"ok\nok\nok\nbusy\ntimed out\n"


@pytest.mark.parametrize("work", ["sleep", "compute"])
def test_idleness_begins_when_the_handler_ends(guests, work):
    with Client(guests("mmio")) as client:
        began = time.monotonic()
        client.send("timeout 300", f"{work} 400")
        assert client.rest() == b"ok\nok\ntimed out\n"
        assert time.monotonic() - began > 0.69


def test_a_deadline_comes_in_spite_of_traffic(probe):
    with Client(probe) as client:
        client.ask("deadline 100")
        wait_until(lambda: client.ask("say more") == "timed out")


def test_a_timeout_ends_a_client_that_never_reads(probe):
    with Client(probe) as client:
        client.send("name deaf", "timeout 200", *["fill 1000000"] * 1000)
        check_closed_once(probe, "deaf")


def test_writing_more_does_not_keep_a_client_that_never_reads(probe):
    with Client(probe) as client:
        client.send("name fed", "timeout 200", "feed")
        check_closed_once(probe, "fed")
    assert "EOutOfMemory" not in probe.errors


def test_a_client_with_much_to_say_keeps_no_other_waiting(guests):
    with Client(guests("mmio")) as talker, Client(guests("mmio")) as other:
        talker.send(*["compute 1"] * 1000, "release 0")
        talker.line()
        assert other.ask("release 1") == "ok"
        assert [talker.line() for _ in range(1000)] == ["ok"] * 1000
        assert other.ask("released") == "no"


def test_a_service_connects_to_the_host(probe, setup):
    if setup == "vsock":
        host, listener = "vsock:2", probe.listen_on_vsock(9000)
    else:
        host, listener = HOST_ADDRESS, probe.namespace.socket()
        listener.bind((HOST_ADDRESS, 9000))
    with listener:
        listener.listen()
        assert ask(probe, f"dial {host}") == "ok"
        with listener.accept()[0] as dialled, dialled.makefile("rb") as received:
            dialled.sendall(b"name dialled\nwho\nlast 0\n")
            assert received.read() == f"dialled\nok\n{host} 9000\n\n".encode()
    check_closed_once(probe, "dialled")


def test_a_waiting_handler_learns_that_the_peer_has_gone(probe):
    with Client(probe) as client:
        client.send("gush")
        assert client.file.read(1_000_000) == b"g" * 1_000_000
        client.reset()
    probe.wait_for_output("gush ended")


def test_on_writable_feeds_a_stream(probe):
    with Client(probe, 81) as client:
        assert client.rest() == b"".join(bytes([piece]) * 32768 for piece in reversed(range(128)))


def test_a_client_beyond_the_limit_is_turned_away(probe):
    with Client(probe, 82) as first:
        assert first.ask("first") == "first"
        assert not is_served(probe, 82)
    wait_until(lambda: is_served(probe, 82))


def test_a_connection_is_handed_over_with_its_unread_bytes(probe):
    with Client(probe) as client:
        client.send("name moving", "shout", "early")
        assert [client.line() for _ in range(4)] == ["ok", "ok", "SHOUTING", "EARLY"]
        check_closed_once(probe, "moving")
        assert client.ask("late") == "LATE"
    probe.wait_for_output("shouter closed")


def test_a_call_from_another_core_raises(guests):
    with Client(guests("multiqueue")) as client:
        client.send("elsewhere")
        assert client.rest() == b""
    wait_until(lambda: "reach it with CallOn" in guests("multiqueue").errors)


def test_reading_without_copying_is_exact(probe):
    with Client(probe, 83) as client:
        check_echo(client.socket.sendall, client.file.read, 4)


def test_echo_passes_100_mib_to_a_slow_reader_in_64_mib():
    with boot("Echo", net="tap", memory="64M") as echo, Client(echo) as client:
        check_echo(client.socket.sendall, client.file.read, 100, held_back=client.socket)
        assert echo.errors == ""


def test_a_write_beyond_memory_resets_only_its_connection():
    with boot_probe("mmio", memory="16M") as guest, Client(guest) as bystander, Client(guest) as greedy:
        with pytest.raises(ConnectionResetError):
            greedy.ask("flood")
        wait_until(lambda: "EOutOfMemory" in guest.errors)
        assert bystander.ask("say fine") == "fine"


def test_more_waiting_handlers_than_memory_holds_take_turns():
    with boot_probe("mmio", memory="12M") as guest, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(guest)) for _ in range(700)]
        for client in clients:
            client.send("await")
        wait_until(lambda: "no thread is left for events" in guest.errors)
        for client in clients:
            client.socket.shutdown(socket.SHUT_WR)
        assert {client.line() for client in clients} == {"ok"}
        assert guest.errors.count("no thread is left for events") == 1


def test_a_stop_finishes_what_is_in_flight(setup):
    with boot_probe(setup) as guest, contextlib.ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        idle, busy, sleeper, slow = (stack.enter_context(Client(guest)) for _ in range(4))
        idle.ask("name idle")
        busy.ask("busy 1")
        assert sleeper.ask("say here") == slow.ask("say here") == "here"
        sleeper.send("await")
        slow.send("last 3000000")
        exit_code = pool.submit(guest.stop)
        wait_until(lambda: busy.ask("stopping") == "yes")
        assert idle.rest() == b""
        assert not is_served(guest, 83)
        assert sleeper.ask("") == "ok"
        sleeper.reset()
        busy.send("last 1")
        assert busy.rest() == b"x\n"
        guest.wait_for_output("finalized")
        assert slow.rest() == b"x" * 3_000_000 + b"\n"
        assert exit_code.result() == 0
        stops = [f"stopped on {core}" for core in range(SETUPS[setup].get("cores", 1))]
        assert guest.output.splitlines()[-len(stops) - 3 :] == ["freed idle", *stops, "drained", "finalized"]


def test_a_stop_under_load_loses_no_accepted_request():
    def request_until_refused(guest):
        for served in range(10**6):
            try:
                client = Client(guest)
            except ConnectionRefusedError:
                return served
            with client:
                assert client.ask("sleep 5") == "ok"
        return None

    with boot_probe("multiqueue") as guest, Client(guest) as anchor, ThreadPoolExecutor(9) as pool:
        anchor.ask("busy 1")
        clients = [pool.submit(request_until_refused, guest) for _ in range(8)]
        for _ in range(20):
            ask(guest, "sleep 5")
        exit_code = pool.submit(guest.stop)
        assert sum(client.result() for client in clients) > 0
        anchor.send("last 0")
        assert exit_code.result() == 0


def test_a_stop_waits_no_longer_than_the_grace_period():
    with boot_probe("mmio", kernel_options=["anoa.grace=1"]) as guest, Client(guest) as busy, Client(guest) as stuck:
        busy.send("name overdue", "busy 1")
        stuck.send("hold")
        wait_until(lambda: ask(guest, "waiting") == "1")
        assert guest.stop() == 0
        check_closed_once(guest, "overdue")
        assert "connections reset on core 0: 2" in guest.errors
        with pytest.raises(ConnectionResetError):
            stuck.line()


def test_a_program_that_ignores_the_stop_is_drained_and_ended():
    with boot_probe("mmio", arguments=["heedless"], kernel_options=["anoa.grace=0"]) as guest:
        assert guest.stop() == 143
        assert "stopped on 0" in guest.output
        assert "nor called WaitForShutdown" in guest.errors


def test_a_handler_can_end_the_program():
    with boot_probe("multiqueue") as guest, Client(guest) as client:
        client.send("halt 7")
        guest.wait(30)
        assert (guest.exit_code, guest.output.splitlines()[-1]) == (7, "finalized")


def test_the_manual_s_numberer(tmp_path):
    with boot(manual_program("Numberer", tmp_path)) as guest, Client(guest) as client:
        assert [client.ask("one"), client.ask("two")] == ["1: one", "2: two"]


def test_the_manual_s_uptime(tmp_path):
    with (
        boot(manual_program("Uptime", tmp_path), net="user", ports=["7/udp"]) as guest,
        guest.namespace.socket(socket.AF_INET, socket.SOCK_DGRAM) as client,
    ):
        client.settimeout(30)
        client.connect(guest.address)
        wait_until(lambda: client.send(b"?") and int(client.recv(9)) > 0)
