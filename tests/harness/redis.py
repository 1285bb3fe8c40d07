"""A small Redis client, and a real Redis server to run it against."""

import contextlib
import socket
import subprocess

from .waiting import wait_until


def encode(*words):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class Client:
    """A status or an error comes back as text with its mark, such as "+OK"; a bulk string as bytes.

    Of RESP 3, a null is "_", a map a dict, and a set a set.
    """

    def __init__(self, address):
        self.socket = socket.create_connection(address, timeout=60)
        self.stream = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.socket.close()

    def read(self):
        line = self.stream.readline()
        assert line.endswith(b"\r\n"), line
        mark, rest = line[:1], line[1:-2]
        if mark in b"+-":
            return line[:-2].decode()
        if mark == b":":
            return int(rest)
        if mark == b"_":
            return "_"
        if mark == b",":
            return float(rest)
        if mark == b"%":
            return {self.read(): self.read() for _ in range(int(rest))}
        if mark == b"~":
            return {self.read() for _ in range(int(rest))}
        if rest == b"-1":
            return None
        return self.stream.read(int(rest) + 2)[:-2] if mark == b"$" else [self.read() for _ in range(int(rest))]

    def pipeline(self, commands):
        self.socket.sendall(b"".join(encode(*words) for words in commands))
        return [self.read() for _ in commands]

    def call(self, *words):
        return self.pipeline([words])[0]


@contextlib.contextmanager
def redis_server(folder, port, *flags):
    """Runs on the loopback of the network namespace that the caller is in."""
    log = folder / "redis.log"
    log.write_text("")
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", log, *flags]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            wait_until(lambda: "Ready to accept connections" in log.read_text())
            yield server
        finally:
            server.kill()
