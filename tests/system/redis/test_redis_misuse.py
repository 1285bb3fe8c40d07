import contextlib

import pytest

from harness import boot
from harness.redis import Client
from harness.web import read_until


@pytest.fixture(scope="module")
def guest():
    with boot("redis_misuse.pas", ports=[6379]) as machine:
        yield machine


def test_a_bad_string_or_count_raises_and_leaves_the_replies_whole(guest):
    with guest.connect() as connection:
        connection.sendall(b"status\r\nerror\r\nbulk\r\narray\r\nset\r\nmap\r\nprotocol\r\n")
        expected = (b"*3\r\n" + b"+EAccessViolation\r\n" * 3) * 3
        expected += (b"*3\r\n" + b"+EArgumentOutOfRangeException\r\n" * 3) * 4
        assert connection.makefile("rb").read(len(expected)) == expected


def test_each_batch_of_commands_starts_in_resp_2(guest):
    with Client(guest.address) as client:
        assert client.call("resp3") == ["_"] * 3
        assert client.call("float") == [b"-1.5"] * 3


def test_each_of_many_connections_keeps_its_own_half_request(guest):
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(guest.connect()) for _ in range(300)]
        halves = [(b"bu", b"lk\r\n"), (b"sta", b"tus\r\n"), (b"err", b"or\r\n")] * 100
        answer = b"*3\r\n" + b"+EAccessViolation\r\n" * 3
        for connection, (first, _) in zip(connections, halves, strict=True):
            connection.sendall(b"bulk\r\n" + first)
            assert read_until(connection, answer) == answer
        for connection in connections[::7]:
            connection.close()
        for connection, (_, second) in zip(connections, halves, strict=True):
            if connection.fileno() >= 0:
                connection.sendall(second)
                assert read_until(connection, answer) == answer
