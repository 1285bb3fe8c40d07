"""BSD sockets over loopback, in a guest and on Linux."""

import pytest

from harness import check_guest, run_native

USES = ["transfers", "reset", "connecting", "timeouts", "threads", "shutdown", "datagrams", "misuse"]


@pytest.mark.parametrize("flags", [[], ["--debug", "-c", 3]], ids=["one-core", "three-cores"])
@pytest.mark.parametrize("subject", USES)
def test_sockets(subject, flags):
    check_guest(f"sockets_{subject}.pas", *flags)


@pytest.mark.parametrize("subject", USES)
def test_linux_passes_the_same_checks(subject):
    assert run_native(f"sockets_{subject}.pas") == "finished\n"
