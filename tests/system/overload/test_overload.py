"""Each thing that can run out, by itself. The guest's timeouts are ten minutes, so only the overload policy acts."""

import contextlib
import select
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.crowd import allow_many_sockets, free_memory_at_rest, get, post, reset, total, wait_until_memory_is_back
from harness.guests import boot
from harness.programs import manual_program
from harness.waiting import wait_until
from harness.web import ask, client, fetch, parse_responses, read_to_end, read_until

LINES_PORT, SOCKET_PORT = 81, 82


@contextlib.contextmanager
def loaded(*flags, memory="16M", net="tap", cores=1, **env):
    """The guest, and a function that opens connections. When they have gone, all memory must come back."""
    allow_many_sockets()
    with boot("Loaded", *flags, ports=(80, LINES_PORT), net=net, memory=memory, cores=cores, env=env) as guest:
        before = free_memory_at_rest(guest)
        with contextlib.ExitStack() as stack:

            def connect(request=b"", port=80):
                with guest.entered():
                    connection = stack.enter_context(socket.socket())
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
                reset(connection)
                connection.settimeout(30)
                connection.connect(guest.address_of(port))
                connection.sendall(request)
                return connection

            yield guest, connect
        wait_until_memory_is_back(guest, before)
        assert fetch(guest, "/say/fine").body == b"fine"


def status_of(connection):
    return int(read_until(connection, b"\r\n")[9:12])


def fill(connect, request, most=20_000):
    """Open connections until one is refused, and return the others."""
    admitted = []
    while status_of(connection := connect(request)) == 200:
        admitted.append(connection)
        assert len(admitted) < most
    assert b"Retry-After: 1\r\n" in read_to_end(connection)
    return admitted


def is_reset(connection):
    poller = select.poll()
    poller.register(connection, select.POLLERR)
    return bool(poller.poll(0))


def check_alive(guest):
    assert fetch(guest, "/healthz").status == fetch(guest, "/metrics").status == 200


def wait_until_served(guest, target="/say/again", method="GET", body=None):
    wait_until(lambda: fetch(guest, target, method, body).status == 200, what="a 200")


@pytest.mark.parametrize(
    ("target", "shape"),
    [
        ("/stream/5000", {}),
        ("/stream/5000", {"memory": "128M", "cores": 2}),
        ("/stream/5000", {"ISOLATE": 1}),
        ("/stream/50000", {"net": "vsock", "memory": "8M"}),
        ("/files/video", {}),
        ("/whole/60", {}),
    ],
)
def test_clients_that_stop_reading_give_their_memory_back(target, shape, tmp_path):
    (tmp_path / "video").write_bytes(bytes(5 << 20))
    with loaded("-v", f"{tmp_path}:/www:ro", **shape) as (guest, connect):
        stalled = fill(connect, get(target))
        check_alive(guest)

        def has_evicted():
            fill(connect, get(target))
            return total(guest, "anoa_evicted_clients_total") > 0

        wait_until(has_evicted)
        wait_until_served(guest)
        # The relay to vsock passes a reset on only after the bytes before it.
        wait_until(lambda: "net" in shape or any(map(is_reset, stalled)))


def test_closed_connections_that_are_not_read_give_theirs_back():
    with loaded(memory="8M") as (guest, connect):

        def has_evicted():
            connect(b"GET /whole/60 HTTP/1.0\r\n\r\n")
            return total(guest, "anoa_evicted_clients_total") > 0

        wait_until(has_evicted, 60)


def test_a_stalled_client_is_left_alone_while_memory_lasts():
    with loaded() as (guest, connect):
        stalled = connect(b"GET /stream/1000 HTTP/1.0\r\n\r\n")
        assert fetch(guest, "/wait/2000").status == 200
        assert read_to_end(stalled).endswith(b"\r\n\r\n" + b"x" * 1024_000)


@pytest.mark.parametrize("shape", [{}, {"ISOLATE": 1, "cores": 2}])
def test_event_streams_at_the_limit_go_on_and_further_ones_are_refused(shape):
    with loaded(**shape) as (guest, connect):
        streams = fill(connect, get("/events/500"))
        check_alive(guest)
        assert total(guest, "anoa_waiting_handlers") == len(streams) > 50
        ticks = total(guest, "ticks_total")
        wait_until(lambda: total(guest, "ticks_total") > ticks + 2)
        for _ in range(5):
            read_until(streams[0], b"data: tick\n\n")
            fetch(guest, "/say/more")
        assert not any(map(is_reset, streams))
        assert guest.errors.count("overloaded") == 1


def test_a_guest_that_hovers_at_the_limit_keeps_a_thread_for_refusals():
    """Each time that there is room, a request takes it all and waits."""
    with loaded() as (guest, connect):
        streams = fill(connect, get("/events/100"))
        for _ in range(20):
            for stream in streams[-4:]:
                stream.close()
            del streams[-4:]
            wait_until(lambda: total(guest, "anoa_waiting_handlers") == len(streams))
            streams.extend(fill(connect, get("/events/100")))
            check_alive(guest)


def test_ten_thousand_handlers_wait_on_a_core_and_no_more():
    with loaded(memory="512M") as (guest, connect):
        for _ in range(10_000):
            connect(b"await\n", LINES_PORT)
        wait_until(lambda: total(guest, "anoa_waiting_handlers") == 10_000, 60)
        assert fetch(guest, "/say/more").status == 503
        check_alive(guest)
        wait_until(lambda: "no more handlers may wait" in guest.errors)


@pytest.mark.parametrize("isolated", [0, 1])
def test_uploads_that_stop_halfway_are_told_to_try_again(isolated):
    request = post("/echo", bytes(400_000))
    with loaded(ISOLATE=isolated) as (guest, connect):
        stalled = connect(request[:-1])

        def has_answer():
            connect(request[:-1])
            return select.select([stalled], [], [], 0)[0]

        wait_until(has_answer)
        assert status_of(stalled) == 503
        wait_until_served(guest, "/echo", "POST", bytes(400_000))


def test_silent_connections_make_room():
    with loaded(memory="6M") as (guest, connect):
        first = connect()

        def has_evicted():
            for _ in range(100):
                connect()
            check_alive(guest)
            return is_reset(first)

        wait_until(has_evicted, 60)
        wait_until_served(guest)


def test_health_checks_pass_the_limit_on_connections():
    with loaded(MAX_CONNECTIONS=2) as (guest, connect):
        wait_until(lambda: total(guest, "http_connections") == 1)
        welcome = [connect(get("/say/a")) for _ in range(2)]
        assert [status_of(connection) for connection in welcome] == [200, 200]
        answers = parse_responses(read_to_end(connect(get("/healthz") + get("/say/more"))))
        assert [answer.status for answer in answers] == [200]
        assert fetch(guest, "/say/more").status == status_of(connect()) == 503
        check_alive(guest)


def test_the_built_in_health_check_passes_urgent_handlers_that_wait():
    with loaded() as (guest, connect):
        fill(connect, get("/events/500"))
        slow = []
        for _ in range(20):
            slow.append(connect(get("/metrics?slowly")))
            assert fetch(guest, "/healthz").status == 200
        assert {status_of(connection) for connection in slow} == {200, 503}


def test_health_checks_that_wait_cannot_use_up_the_reserve():
    with loaded(OWN_HEALTH=1) as (guest, connect):
        fill(connect, get("/events/500"))
        assert fetch(guest, "/healthz?ms=10").body == b"mine"
        checks = [connect(get("/healthz?ms=3000")) for _ in range(30)]
        assert {status_of(check) for check in checks} == {200, 503}


@pytest.mark.parametrize("streams", [0, 3])
def test_a_program_that_has_filled_its_memory_can_be_asked_to_free_it(streams):
    with loaded() as (guest, connect), client(guest) as connection:
        for _ in range(streams):
            assert status_of(connect(get("/events/200"))) == 200
        assert ask(connection, "/fill").status == fetch(guest, "/fill").status == 503
        check_alive(guest)
        wait_until_served(guest, "/empty")


def test_a_handler_that_writes_for_ever_to_nobody_keeps_no_core():
    with boot("Loaded") as guest:
        with guest.connect() as connection:
            connection.sendall(get("/endless"))
            assert status_of(connection) == 200
        for _ in range(20):
            check_alive(guest)


def test_a_core_that_is_ten_seconds_behind_sheds_its_queue():
    with loaded() as (guest, connect), ThreadPoolExecutor(1) as pool:
        connections = [connect(get("/say/ready")) for _ in range(300)]
        for connection in connections:
            read_until(connection, b"ready")
        for connection in connections:
            connection.sendall(get("/work/200"))
        health = pool.submit(check_alive, guest)
        assert {status_of(connection) for connection in connections} == {200, 503}
        health.result()


def test_health_checks_pass_a_queue_of_slow_handlers():
    with loaded() as (guest, connect):
        connections = [connect(get("/say/ready")) for _ in range(60)]
        for connection in connections:
            read_until(connection, b"ready")
        for connection in connections:
            connection.sendall(get("/work/100"))
        assert status_of(connections[0]) == 200
        check_alive(guest)
        assert len(select.select(connections, [], [], 0)[0]) < len(connections)


def test_handlers_that_wake_and_fill_the_core_keep_nobody_from_an_answer():
    """One round of all streams takes two seconds. A request for each round would take five minutes."""
    with loaded(memory="32M") as (guest, connect):
        streams = [connect(get("/costly/5")) for _ in range(300)]
        check_alive(guest)
        assert {status_of(stream) for stream in streams} <= {200, 503}


def test_a_body_that_never_fits_costs_nobody_else_their_place():
    with loaded() as (guest, connect):
        paused = connect(get("/stream/1000"))
        assert status_of(paused) == 200
        for _ in range(8):
            assert fetch(guest, "/echo", "POST", bytes(6 << 20)).status == 503
            assert fetch(guest, "/wait/200").status == 200
        assert total(guest, "anoa_evicted_clients_total") == 0


def test_another_protocol_is_reset_and_leaves_the_health_check_answering():
    with loaded() as (guest, connect):
        latecomer = connect(b"hello\n", LINES_PORT)
        assert read_until(latecomer, b"\n") == b"hello\n"
        sessions = [connect(port=LINES_PORT) for _ in range(900)]
        for session in sessions:
            session.sendall(b"await\n")
        wait_until(lambda: any(map(is_reset, sessions)))
        check_alive(guest)
        assert fetch(guest, "/say/more").status == 503
        assert not is_reset(sessions[0]) and not is_reset(latecomer)

        def is_refused():
            with contextlib.suppress(ConnectionError):
                connect(b"await\n", LINES_PORT)
                return False
            return True

        wait_until(is_refused)


@pytest.mark.parametrize("port", [LINES_PORT, SOCKET_PORT])
def test_another_protocol_s_stalled_readers_are_reset(port):
    with loaded(SOCKET=1) as (guest, connect):
        guest.wait_until_listening(port)
        first = connect(b"flood\n", port)

        def has_evicted():
            with contextlib.suppress(ConnectionError):
                connect(b"flood\n", port)
            check_alive(guest)
            return is_reset(first)

        wait_until(has_evicted)


def test_the_manual_s_service_says_that_it_is_busy(tmp_path):
    with boot(manual_program("Polite", tmp_path), net="tap", memory="6M") as guest, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(guest.connect()) for _ in range(200)]
        for connection in clients:
            connection.sendall(b"3000\n")
        assert {read_until(connection, b"\n") for connection in clients} == {b"done\n", b"busy\n"}
