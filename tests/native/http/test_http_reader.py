"""The request reader: what it accepts, what it refuses, and that no split or mutation of its input upsets it."""

import random

import pytest

from harness import run_native
from harness.mutation import mutate

GET = b"GET / HTTP/1.1\r\nHost: h\r\n"
POST = b"POST / HTTP/1.1\r\nHost: h\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


def request(method=b"GET", path=b"/", query=b"", body=b"", mode=b"open"):
    return (method, path, query, body, mode)


def read(streams, head=256, body=1000, memory=2**30):
    lines = run_native("http_reader.pas", head, body, memory, stdin="".join(f"{each.hex()}\n" for each in streams))
    return [
        [tuple(map(bytes.fromhex, word.split(","))) if "," in word else word for word in line.split()]
        for line in lines.splitlines()[:-1]
    ]


ACCEPTED = {
    GET + b"\r\n": [request()],
    b"\r\n\n" + GET + b"\r\n\r\n": [request()],
    b"GET / HTTP/1.1\nhOsT:h\n\n": [request()],
    b"GET / HTTP/1.1\r\nHost: [::1]:80 \r\n\r\n": [request()],
    b"GET / HTTP/1.0\r\n\r\n": [request(mode=b"close")],
    b"GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n": [request()],
    GET + b"Connection: TE,  CLOSE \r\n\r\n": [request(mode=b"close")],
    GET + b"Connection: closed\r\nEmpty:\r\nName: caf\xc3\xa9\t\r\n\r\n": [request()],
    b"M-SEARCH /a%20b?x=1?y HTTP/1.0\r\n\r\n": [request(b"M-SEARCH", b"/a%20b", b"x=1?y", mode=b"close")],
    b"GET HTTP://h:1/a/b?q HTTP/1.1\r\nHost: x\r\n\r\n": [request(path=b"/a/b", query=b"q")],
    b"GET http://h?q=/ HTTP/1.1\r\nHost: x\r\n\r\n": [request(query=b"q=/")],
    b"OPTIONS * HTTP/1.1\r\nHost: x\r\n\r\n": [request(b"OPTIONS", b"*")],
    POST + b"Content-Length:  003 \r\n\r\n\r\n\0" + GET + b"\r\n": [request(b"POST", body=b"\r\n\0"), request()],
    POST + b"Content-Length: 1000\r\n\r\n" + b"x" * 1000: [request(b"POST", body=b"x" * 1000)],
    CHUNKED + b"0\r\n\r\n" + GET + b"\r\n": [request(b"POST"), request()],
    CHUNKED + b'2 ;a="b"\r\nab\r\n00A\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n': [request(b"POST", body=b"ab0123456789")],
    GET + b"X: " + b"x" * (256 - len(GET) - 7) + b"\r\n\r\n": [request()],
    GET + b"\r\n" + GET: [request(), "more"],
    POST + b"Content-Length: 5\r\n\r\nabcd": ["more"],
}

REFUSED = {
    400: [
        b"\x16\x03\x01",
        b" GET / HTTP/1.1\r\n",
        b"GET  / HTTP/1.1\r\n",
        b"GET /\r\n",
        b"GET /a b HTTP/1.1\r\n",
        b"GET /\0 HTTP/1.1\r\n",
        b"GET ?a HTTP/1.1\r\n",
        b"GET * HTTP/1.1\r\n",
        b"GET a/b HTTP/1.1\r\n",
        b"GET http:///a HTTP/1.1\r\n",
        b"GET ftp://h/ HTTP/1.1\r\n",
        b"GET / http/1.1\r\n",
        b"GET / HTTP/1.11\r\n",
        b"GET / HTTP/1.1\r\r\n",
        b"GET / HTTP/1.1\r\n\r\n",
        *(b"GET / HTTP/1.1\r\nHost: %s\r\n" % host for host in [b"a b", b"a/b", b"user@a", b"a?b", b"a#b", b"<a>"]),
        *(GET + line for line in [b"Host: g\r\n", b"A : b\r\n", b": b\r\n", b"A\r\n", b"A: b\r\n c\r\n", b"\rA"]),
        *(GET + b"A: b" + control + b"c\r\n" for control in [b"\r", b"\0", b"\x7f"]),
        *(POST + b"Content-Length: %s\r\n" % value for value in [b"", b"-1", b"+1", b"0x1", b"1, 1", b"1 1", b"1.0"]),
        POST + b"Content-Length: 1\r\nContent-Length: 2\r\n",
        POST + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n",
        POST + b"Transfer-Encoding: chunked\r\nContent-Length: 1\r\n",
        POST + b"Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n",
        *(POST + b"Transfer-Encoding: %s\r\n" % v for v in [b"", b"identity", b"chunked, gzip", b"chunked,chunked"]),
        b"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n",
        *(CHUNKED + rest for rest in [b"\r\n", b"g", b"-1", b" 1", b"1 1", b"1\n", b"1;a\n", b"1\r\nab", b"1\r\na\n"]),
        CHUNKED + b"0\r\n\n",
        CHUNKED + b"0\r\n A: b\r\n",
    ],
    413: [
        POST + b"Content-Length: 1001\r\n\r\n",
        POST + b"Content-Length: 18446744073709551617\r\n\r\n",
        CHUNKED + b"10000000000000001\r\n",
        CHUNKED + b"3e8\r\n" + b"x" * 1000 + b"\r\n1\r\n",
    ],
    414: [b"GET /" + b"a" * 300],
    417: [POST + b"Expect: miracles\r\n"],
    431: [
        GET + b"X: " + b"x" * (256 - len(GET) - 6) + b"\r\n\r\n",
        CHUNKED + b"1;" + b"x" * 300,
        CHUNKED + b"0" * 300,
        CHUNKED + b"0\r\n" + b"A: b\r\n" * 100,
    ],
    501: [POST + b"Transfer-Encoding: gzip, chunked\r\n"],
    505: [b"GET / HTTP/2.0\r\n"],
}


def test_sound_requests_are_read():
    assert dict(zip(ACCEPTED, read(ACCEPTED), strict=True)) == ACCEPTED


@pytest.mark.parametrize("status", REFUSED)
def test_faulty_requests_are_refused(status):
    assert read(REFUSED[status]) == [[str(status)]] * len(REFUSED[status])


def test_mutated_requests_are_read_or_refused():
    generator = random.Random(1)
    seeds = [*ACCEPTED, *(each for streams in REFUSED.values() for each in streams)]
    results = read([mutate(generator, seeds) for _ in range(20_000)])
    assert len(results) == 20_000
    assert {"400", "413", "431", "more", request()} <= {each for result in results for each in result}


def test_cost_stays_linear_when_bytes_come_singly():
    """A reader that looked at or copied earlier bytes again would take hours over these."""
    size = 1_000_000
    streams = [
        GET + b"A: b\r\n" * (size // 6) + b"\r\n",
        GET + b"Connection: " + b"a," * (size // 2) + b"\r\n\r\n",
        CHUNKED + b"1\r\nx\r\n" * (size // 2) + b"0\r\n\r\n",
    ]
    expected = [[request()], [request()], [request(b"POST", body=b"x" * (size // 2))]]
    assert read(streams, head=2 * size, body=size) == expected


def test_memory_is_taken_as_bytes_come_and_given_back():
    promise = POST + b"Content-Length: 100000\r\n\r\n"
    small = POST + b"Content-Length: 10000\r\n\r\n" + b"x" * 10_000
    results = read([promise, promise + b"x" * 100_000, small * 50], body=100_000, memory=100_000)
    assert results == [["more"], ["503"], [request(b"POST", body=b"x" * 10_000)] * 50]
