"""A newcomer's mistakes are named, and harm no other user."""

import contextlib

import pytest

from harness import boot, run_guest, wait_until
from harness.web import ask, client, fetch

KEPT = b"A Request or Response was used after its handler returned. Copy the values that you need later"


@pytest.fixture(scope="module")
def guest():
    with boot("mistakes.pas") as machine:
        yield machine


@pytest.fixture(scope="module")
def two_cores():
    with boot("mistakes.pas", cores=2) as machine:
        yield machine


@contextlib.contextmanager
def held(guest, count, target="/hold"):
    """Requests whose handlers wait during the block. The list that it gives has their responses afterwards."""
    responses = []
    with contextlib.ExitStack() as stack:
        holders = [stack.enter_context(client(guest)) for _ in range(count)]
        for holder in holders:
            holder.request("GET", target, headers={"Authorization": "the next user's"})
        wait_until(lambda: int(fetch(guest, "/holders").body) == count)
        yield responses
        fetch(guest, "/release")
        for holder in holders:
            response = holder.getresponse()
            responses.append((response.status, response.headers["X-Late"], response.read()))


@pytest.mark.parametrize("cores", ["guest", "two_cores"])
@pytest.mark.parametrize("user", ["handler", "task", "core", "timer"])
def test_a_kept_request_never_leads_to_a_later_one(request, cores, user):
    guest = request.getfixturevalue(cores)
    fetch(guest, "/keep")
    with held(guest, 4) as responses:
        assert fetch(guest, f"/use/{user}").body.startswith(KEPT)
    assert responses == [(200, None, b"held")] * 4


def test_nor_does_one_whose_exchange_was_freed(guest):
    with held(guest, 200, "/hold?keep=1"):
        pass
    assert fetch(guest, "/use/task").body.startswith(KEPT)
    with held(guest, 200) as responses:
        assert fetch(guest, "/use/task").body.startswith(KEPT)
    assert set(responses) == {(200, None, b"held")}


def test_any_thread_may_use_a_request_while_its_handler_waits(guest, two_cores):
    with held(guest, 1, "/hold?keep=1") as responses:
        assert fetch(guest, "/broadcast?text=news+").status == 200
    assert responses == [(200, None, b"news held")]
    assert fetch(two_cores, "/delegate", headers={"Authorization": "mine"}).body == b"mine"


def test_a_write_that_is_under_way_ends_in_its_own_response(guest):
    with client(guest) as connection:
        assert ask(connection, "/leave-streamer").body == b"x" * 1_000_000
        assert ask(connection, "/join-streamer").body.startswith(KEPT)


def logged(guest, target, text):
    """The status, once the handler's report has that text."""
    status = fetch(guest, target).status
    wait_until(lambda: any(f"GET {target}" in line and text in line for line in guest.errors.splitlines()))
    return status


def test_json_that_send_json_has_freed(guest):
    freed = "SendJson has freed this JSON value"
    assert logged(guest, "/err/twice", freed) == 500
    for target in ["/err/cache", "/err/part"]:
        assert b'{"version":"1.0"}' in fetch(guest, target).body
        assert logged(guest, target, freed) == 500
    with client(guest) as connection:
        for _ in range(600):
            ask(connection, "/err/fresh")
        assert [ask(connection, target).status for target in ["/err/cache", "/err/part"]] == [500, 500]


def test_a_parameter_that_no_route_has_is_logged_once(guest):
    assert [fetch(guest, "/err/typo").body for _ in range(2)] == [b"[]", b"[]"]
    assert logged(guest, "/err/free", "do not free it") == 500
    assert guest.errors.count("is always empty") == 1
    assert "GET /err/:id: EArgumentException: Params['idd'] is always empty" in guest.errors


def test_an_error_without_a_status(guest):
    assert logged(guest, "/err/unnumbered", "EHttpError.Create(404, Format(...))") == 500


def test_a_spoiled_heap_points_to_the_page_on_cores():
    with boot("mistakes.pas", cores=2) as guest:
        assert logged(guest, "/race", "see docs/cores.md") == 500
        with guest.connect() as connection:
            connection.sendall(b"GET /race?write=1 HTTP/1.0\r\n\r\n")
            guest.wait(30)
        assert any("panic" in line and "see docs/cores.md" in line for line in guest.errors.splitlines())


@pytest.mark.parametrize("pattern", ["/orders/{id}", "/orders/<id>"])
def test_another_framework_s_parameter_is_refused_at_the_start(pattern):
    ended = run_guest("mistakes.pas", arguments=[pattern])
    assert ended.exit_code == 217
    assert f'"GET {pattern}" has {pattern[8:]}, but a parameter is a whole segment, written :id' in ended.errors
