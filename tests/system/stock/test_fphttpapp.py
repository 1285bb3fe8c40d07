"""Free Pascal's own web server runs unchanged, and a stop reaches its handler for SIGTERM."""

from concurrent.futures import ThreadPoolExecutor
from urllib.request import Request, urlopen

import pytest

from harness import boot

WAITERS = 6


@pytest.mark.parametrize("cores", [1, 2])
def test_it_serves_side_by_side_and_stops_gracefully(cores):
    def ask(path, body=None):
        with urlopen(Request(guest.url + path, body, {"Content-Type": "text/plain"}), timeout=60) as response:
            return response.read().decode().strip()

    with boot("stock_http_app.pas", cores=cores) as guest, ThreadPoolExecutor(WAITERS + 8) as pool:
        waiters = [pool.submit(ask, "/wait") for _ in range(WAITERS)]
        guest.wait_for_output(f"waiting {WAITERS}")
        names = [f"n{index}" for index in range(60)]
        assert list(pool.map(lambda name: ask(f"/echo/{name}"), names)) == names
        assert ask("/echo/a", b"b" * 200_000) == "a" + "b" * 200_000
        assert guest.stop() == 0
        assert [waiter.result() for waiter in waiters] == ["late"] * WAITERS
        assert (guest.output.splitlines()[-1], guest.errors) == ("finished", "")
