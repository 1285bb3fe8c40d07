"""A string with a bad pointer or length raises, has no effect, and leaves the connection's framing whole."""

import pytest

from harness import boot
from harness.web import ask, client, fetch

CALLS = ["send", "write", "name", "value", "redirect", "data", "event", "id"]
AFTER_THE_HEAD = ["send", "write", "redirect", "data", "event", "id"]


@pytest.fixture(scope="module")
def guest():
    with boot("bad_strings.pas", memory="64M") as machine:
        yield machine


def test_the_call_raises_and_the_response_goes_on(guest):
    with client(guest) as connection:
        for target in [*CALLS, *(f"{call}?streamed=1" for call in AFTER_THE_HEAD)]:
            response = ask(connection, f"/misuse/{target}")
            assert (response.status, response.body) == (200, b"before raised raised raised after"), target
            assert (response.headers["X-Kept"], response.headers.get_content_type()) == ("yes", "text/plain")


def test_no_half_of_a_document_is_sent(guest):
    assert fetch(guest, "/json").body == b"raised"


def test_an_upgrade_needs_a_service(guest):
    assert fetch(guest, "/nobody", headers={"Upgrade": "other"}).status == 500


def test_a_string_may_be_replaced_while_it_is_written(guest):
    with client(guest) as connection:
        connection.request("GET", "/pour")
        with connection.getresponse() as response:
            fetch(guest, "/replace")
            assert response.read() == b"x" * (24 << 20)
