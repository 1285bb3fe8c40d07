"""Deployments for tests: each has a state folder and a port of its own, and is stopped afterwards."""

import contextlib
import http.client
import json
import os
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import free_port, run_builder, start_builder, wait_until

VERSIONED = Path(__file__).with_name("programs") / "Versioned.pas"
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Site:
    def __init__(self, folder):
        # Longer than a socket's path may be, and awkward for a shell and for QEMU.
        self.state = folder / ("état, " * 20)
        self.shared = folder / "shared"
        self.shared.mkdir()
        self.port = free_port()
        self.environment = {**os.environ, "XDG_STATE_HOME": str(self.state)}

    def flags(self, net="isolated"):
        return ["--name", "shop", "--net", net, "-p", f"{self.port}:80", "-v", f"{self.shared}:/shared:ro"]

    def run(self, *words, **variables):
        return run_builder(*words, env=self.environment | variables)

    def start(self, *words):
        return start_builder(*words, env=self.environment)

    def words(self, version, *flags, net="isolated", program=VERSIONED):
        return ["--deploy", program, *self.flags(net), "-e", f"VERSION={version}", *flags]

    def deploy(self, version, *flags, **options):
        result = self.run(*self.words(version, *flags, **options))
        assert result.returncode == 0, result.stderr
        return result

    def get(self, path="/", port=None):
        with _direct.open(f"http://127.0.0.1:{port or self.port}{path}", timeout=60) as response:
            return response.read().decode()

    def udp_words(self, version):
        """These need a network namespace."""
        return ["--deploy", VERSIONED.with_stem("VersionedUdp"), "-p", "5353:53/udp", "-e", f"VERSION={version}"]

    def ask_udp(self, client):
        client.settimeout(30)
        client.sendto(b"?", ("127.0.0.1", 5353))
        return client.recv(9).decode()

    @contextlib.contextmanager
    def under_load(self):
        """Clients with and without keep-alive, which never retry. Gives a call that waits until all see a version."""
        is_over = threading.Event()
        seen = [[] for _ in range(4)]

        def ask(versions, headers):
            # It connects again only after an answer that says `Connection: close`.
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
                while not is_over.wait(0.002):
                    connection.request("GET", "/", headers=headers)
                    response = connection.getresponse()
                    assert response.status == 200
                    versions.append(int(response.read()))

        with ThreadPoolExecutor(len(seen)) as pool:
            clients = list(map(pool.submit, [ask] * len(seen), seen, [{}, {"Connection": "close"}] * 2))

            def have_seen(version):
                for client in clients:
                    assert not client.done(), client.exception()
                return all(versions[-1:] == [version] for versions in seen)

            try:
                yield lambda version: wait_until(lambda: have_seen(version))
            finally:
                is_over.set()
        for client, versions in zip(clients, seen, strict=True):
            client.result()
            assert versions == sorted(versions)

    def status(self, name="shop"):
        return json.loads(self.run("--status", name, "--json").stdout)["deployments"][0]

    def log(self):
        """Read from the file, which is quicker than --logs for a test that polls."""
        return "".join(file.read_text() for file in self.state.glob("anoa/*/shop/log"))

    def signal(self, name):
        (self.shared / name).touch()


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    print(site.log())
    for deployment in json.loads(site.run("--status", "--json").stdout)["deployments"]:
        site.run("--stop", deployment["name"])
