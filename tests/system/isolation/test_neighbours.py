"""Whatever an isolated request does with time or memory, and however it ends, the others are served."""

import contextlib
import http.client
import socket
import time

import pytest

from harness import boot, run_guest, wait_until

PROGRAM = "isolated_neighbours.pas"
OUTSIDE = 81
MIB = 1 << 20
CORES = {"params": [1, 2], "ids": ["one core", "two cores"], "scope": "module"}


def start(cores, time_limit_ms, memory_limit, memory="32M"):
    arguments = [time_limit_ms, memory_limit]
    return boot(PROGRAM, ports=[80, OUTSIDE], net="tap", cores=cores, memory=memory, arguments=arguments)


@pytest.fixture(**CORES)
def hasty(request):
    with start(request.param, 1000, 0) as guest:
        yield guest
        assert guest.stop() == 0
        assert guest.output == "exit procedure in process 1\n"


@pytest.fixture(**CORES)
def patient(request):
    with start(request.param, 100_000, 0) as guest:
        yield guest


@pytest.fixture(**CORES)
def frugal(request):
    with start(request.param, 100_000, MIB) as guest:
        yield guest


def send(guest, path, port=80):
    client = guest.connect(port, timeout=60)
    client.sendall(f"GET {path} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
    return client


def answer(client):
    with client, http.client.HTTPResponse(client) as response:
        response.begin()
        return response.status, response.read().decode()


def ask(guest, path, port=80):
    return answer(send(guest, path, port))


def number(guest, path):
    return int(ask(guest, path, OUTSIDE)[1])


def begin(guest, paths):
    """Send the requests, and wait until their handlers have begun."""
    expected = number(guest, "/arrived") + len(paths)
    clients = [send(guest, path) for path in paths]
    wait_until(lambda: number(guest, "/arrived") >= expected)
    return clients


@contextlib.contextmanager
def logging(guest, text):
    before = guest.errors.count(text)
    yield
    wait_until(lambda: guest.errors.count(text) > before, what=text)


WAITERS = ["/nap?n=400", "/fetch?n=400", "/files?n=400"] * 4


def test_isolated_spinners_use_up_only_their_own_time(hasty):
    with logging(hasty, "it passed its time limit of 1000 ms"):
        waiters = begin(hasty, WAITERS)
        spinners = [send(hasty, "/spin/loop") for _ in range(2)]
        assert [answer(client) for client in waiters] == [(200, "woke")] * len(WAITERS)
        assert [answer(client)[0] for client in spinners] == [503, 503]


def test_a_thread_that_holds_a_core_uses_up_no_handlers_time(hasty):
    paths = WAITERS
    if number(hasty, "/cores") > 1:
        # A server on the held core is just slow, as seen from the other.
        paths = [path for path in WAITERS if not path.startswith("/fetch")]
    waiters = begin(hasty, paths)
    assert ask(hasty, "/hold?n=1500", OUTSIDE) == (200, "held")
    assert [answer(client) for client in waiters] == [(200, "woke")] * len(paths)


@pytest.mark.parametrize("how", ["loop", "fill", "heap", "call"])
def test_spinners_are_preempted(patient, how):
    spinners = begin(patient, [f"/spin/{how}"] * 6)
    assert [ask(patient, "/healthz") for _ in range(6)] == [(200, "ok")] * 6
    ask(patient, "/release", OUTSIDE)
    assert [answer(client) for client in spinners] == [(200, "released")] * 6


def test_preemption_changes_no_result(patient):
    paths = [f"/compute?n={rounds}" for rounds in range(2000, 2004)]
    clients = [send(patient, path) for path in paths]
    answers = [answer(client) for client in clients]
    assert answers == [ask(patient, path, OUTSIDE) for path in paths]
    assert {status for status, _ in answers} == {200}


def test_a_steady_reader_may_take_longer_than_the_limit(hasty):
    size = 2_000_000
    with hasty.entered(), socket.socket() as client:
        client.settimeout(60)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        client.connect(hasty.address)
        client.sendall(f"GET /download?n={size} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
        with http.client.HTTPResponse(client) as response:
            response.begin()
            received = 0
            while piece := response.read(50_000):
                received += len(piece)
                time.sleep(0.06)
    assert received == size


def test_writing_for_ever_to_a_fast_reader_is_ended(hasty):
    with logging(hasty, "it passed its time limit"), send(hasty, "/endless") as client, pytest.raises(ConnectionError):
        while client.recv(MIB):
            pass


HEAP = ["heap", "blocks"]
OTHERS = ["mapping", "populated", "tables", "mappings", "copies", "zeroes", "stack", "file", "pipes", "sockets"]


@pytest.mark.parametrize("how", HEAP + OTHERS)
def test_each_kind_of_memory_counts(frugal, how):
    assert ask(frugal, f"/take/{how}?n=512") == (200, "taken")
    cause = "was refused memory" if how in HEAP else "was ended: it ran out of memory"
    with logging(frugal, cause), logging(frugal, "its memory limit is 1024 KiB"):
        assert ask(frugal, f"/take/{how}?n=2048")[0] == 503
    ask(frugal, "/remove", OUTSIDE)
    assert ask(frugal, "/take/heap?n=512") == (200, "taken")


def test_what_is_given_back_counts_no_more(frugal):
    assert ask(frugal, "/churn") == (200, "20")


def test_by_default_a_request_gets_most_of_the_memory_but_never_all(patient):
    free = number(patient, "/free") * 1024
    hoarders = begin(patient, ["/hoard"])
    assert ask(patient, "/take/heap?n=2048") == (200, "taken")
    hoarders += begin(patient, ["/hoard"])
    assert ask(patient, "/take/heap?n=256") == (200, "taken")
    ask(patient, "/release", OUTSIDE)
    first, second = (int(answer(client)[1]) for client in hoarders)
    assert 0.6 * free < first < 0.8 * free
    assert 0 < second < first


def test_a_memory_limit_that_is_too_small_is_named():
    guest = run_guest(PROGRAM, arguments=[1000, 16])
    assert guest.exit_code != 0
    assert "The memory limit in bytes is 16, but must be from 524288" in guest.errors


@pytest.mark.parametrize("cores", [1, 2])
def test_idle_copies_give_their_memory_back(cores):
    with start(cores, 100_000, 0) as guest:
        before = number(guest, "/free")
        clients = begin(guest, ["/spin/sleep"] * 100)
        assert number(guest, "/free") < before - 8192
        ask(guest, "/release", OUTSIDE)
        assert {answer(client) for client in clients} == {(200, "released")}
        # A trickle of requests does not keep the copies. What stays is a few, with spare stacks and the NIC's buffers.
        wait_until(lambda: ask(guest, "/healthz") and number(guest, "/free") > before - 3072)


@pytest.mark.parametrize("cores", [1, 2])
def test_with_no_memory_for_a_copy_requests_get_503(cores):
    with start(cores, 100_000, 0, memory="12M") as guest:
        served, refused = [], []
        while len(refused) < 20:
            client = send(guest, "/events")
            response = http.client.HTTPResponse(client)
            with client:
                response.begin()
            (served if response.status == 200 else refused).append(response)
        assert len(served) > 20
        assert {(response.status, response.getheader("Retry-After")) for response in refused} == {(503, "1")}
        assert [ask(guest, "/healthz") for _ in range(4)] == [(200, "ok")] * 4
        for response in served + refused:
            response.close()
        wait_until(lambda: ask(guest, "/take/heap?n=2048") == (200, "taken"))


@pytest.mark.parametrize(
    ("how", "logged"),
    [
        ("halt", "it called Halt(3)"),
        ("halt0", "it called Halt(0)"),
        ("runerror", "it called RunError(201)"),
        ("error", "it called RunError(201)"),
        ("endthread", "it called EndThread(4)"),
        ("exit", "it called exit(5)"),
        ("exit_group", "it called exit(6)"),
        ("assert", "EAssertionFailed: as asked"),
        ("bare-assert", "it called Halt(227)"),
        ("overrun?n=100000", "it wrote past the top of its stack"),
        ("overrun0?n=100000", "it wrote past the top of its stack"),
    ],
)
def test_an_exit_ends_only_its_request(hasty, how, logged):
    with logging(hasty, logged):
        assert ask(hasty, f"/quit/{how}")[0] == 500
    assert ask(hasty, "/nap?n=0") == (200, "woke")


@pytest.mark.parametrize("how", ["overrun", "overrun0"])
def test_a_smashed_stack_ends_only_its_request(hasty, how):
    assert {ask(hasty, f"/quit/{how}?n={count}")[0] for count in range(64, 1600, 56)} == {500}
    assert ask(hasty, "/nap?n=0") == (200, "woke")
