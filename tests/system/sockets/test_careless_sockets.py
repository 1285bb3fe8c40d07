"""Calls with bad buffers leave a connection from outside whole, over TCP and over vsock."""

import pytest

from harness import boot
from harness.echoing import assert_echoes


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("net", ["tap", "vsock"])
def test_an_echo_is_exact_between_bad_calls(net, cores):
    with boot("careless_echo.pas", net=net, cores=cores) as guest:
        for size in (1, 300_000, 300_001):
            assert_echoes(guest, size)
