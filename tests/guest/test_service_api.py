"""Services and sockets that talk to their own guest."""

import pytest

from harness import check_guest, run_native


@pytest.mark.parametrize("cores", [1, 3])
def test_service_api(cores):
    guest = check_guest("service_api.pas", cores=cores)
    assert "a bad tick" in guest.errors
    assert "a bad datagram" in guest.errors


@pytest.mark.parametrize("cores", [1, 3])
def test_bsd_sockets(cores):
    check_guest("bsd_sockets.pas", cores=cores)


def test_linux_passes_the_same_socket_checks():
    assert run_native("guest/bsd_sockets.pas") == "finished\n"
