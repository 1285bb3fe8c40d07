"""Services and sockets that talk to their own guest."""

import pytest

from harness import check_guest, run_native


@pytest.mark.parametrize("flags", [[], ["--debug", "-c", 3]])
def test_service_api(flags):
    guest = check_guest("service_api.pas", *flags)
    assert "a bad tick" in guest.errors
    assert "a bad datagram" in guest.errors


@pytest.mark.parametrize("flags", [[], ["--debug", "-c", 3]])
def test_bsd_sockets(flags):
    check_guest("bsd_sockets.pas", *flags)


def test_linux_passes_the_same_socket_checks():
    assert run_native("guest/bsd_sockets.pas") == "finished\n"
