"""Services that talk to their own guest."""

import pytest

from harness import check_guest

BUILDS = pytest.mark.parametrize("flags", [[], ["--debug", "-c", 3]], ids=["plain", "debug"])


@BUILDS
@pytest.mark.parametrize("subject", ["starting", "connecting", "workers", "reading", "batches", "shutdown"])
def test_the_service_api(subject, flags):
    check_guest(f"service_{subject}.pas", *flags)


@BUILDS
def test_timers(flags):
    assert "a bad tick" in check_guest("service_timers.pas", *flags).errors


@BUILDS
def test_datagrams(flags):
    assert "a bad datagram" in check_guest("service_datagrams.pas", *flags).errors


def test_a_bad_buffer_has_no_effect():
    check_guest("service_bad_buffers.pas", memory="18M")


def test_an_instance_at_its_limit_can_connect():
    check_guest("service_proxy_limit.pas")


def test_misuse_is_named():
    assert check_guest("service_misuse.pas", "--debug").errors == ""


def test_any_thread_may_wait_for_a_connection():
    check_guest("service_outside_waits.pas", "--debug")


@pytest.mark.parametrize(
    "rule",
    [
        "isolation-when-running",
        "isolation-on-demand",
        "isolation-after-failed-start",
        "unread-bytes",
        "data",
        "limit",
        "writable",
        "timeout",
        "draining",
        "connect-after-start",
        "connect-in-on-start",
    ],
)
def test_a_connection_gets_its_service_s_rules_however_it_comes(rule):
    assert check_guest("service_arrivals.pas", "--debug", cores=2, arguments=[rule]).errors == ""


def test_an_upgraded_connection_is_isolated_and_counted():
    check_guest("service_upgrade.pas")


def test_the_time_limit_holds_in_every_wait():
    assert check_guest("isolated_waits.pas").errors.count("it passed its time limit") == 6


def test_isolated_handlers_wait_in_select_and_poll():
    check_guest("isolated_polling.pas", cores=2)


@pytest.mark.parametrize(("condition", "grace"), [("full", 60), ("stuck", 0), ("late", 60)])
def test_a_stop_keeps_its_order(condition, grace):
    options = [f"anoa.grace={grace}"]
    check_guest("service_stop.pas", cores=3, memory="16M", arguments=[condition], kernel_options=options)
