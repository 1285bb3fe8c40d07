"""A client hears 101 only if the other service takes its connection."""

import pytest

from harness import boot, wait_until
from harness.web import ask, client, converse, parse_responses, read_until


@pytest.fixture(scope="module")
def guest():
    with boot("http_upgrades.pas") as machine:
        yield machine


def upgrade(how):
    return f"GET /{how} HTTP/1.1\r\nHost: h\r\nUpgrade: echo\r\n\r\n".encode()


def test_a_full_service_gives_503(guest):
    with guest.connect() as first:
        first.sendall(upgrade("plain") + b"ping")
        assert read_until(first, b"ping").startswith(b"HTTP/1.1 101")
        (refused,) = parse_responses(converse(guest, upgrade("plain")))
        assert (refused.status, refused.headers["Retry-After"], refused.headers["Upgrade"]) == (503, "1", None)


def test_a_service_that_fails_to_start_gives_500(guest):
    with client(guest) as connection:
        for _ in range(2):
            assert ask(connection, "/broken", headers={"Upgrade": "echo"}).status == 500


def test_an_exception_after_the_101_closes_the_connection_and_frees_its_place(guest):
    for _ in range(2):
        wait_until(lambda: converse(guest, upgrade("late")).startswith(b"HTTP/1.1 101"))
