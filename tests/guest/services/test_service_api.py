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
    assert run_native("bsd_sockets.pas") == "finished\n"


def test_isolated_handlers_wait_in_select_and_poll():
    check_guest("isolated_polling.pas", cores=2)


@pytest.mark.parametrize(("condition", "grace"), [("full", 60), ("stuck", 0), ("late", 60)])
def test_a_stop_keeps_its_order(condition, grace):
    options = [f"anoa.grace={grace}"]
    check_guest("service_stop.pas", cores=3, memory="16M", arguments=[condition], kernel_options=options)
