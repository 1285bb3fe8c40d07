"""What a guest costs its host, by KVM's own counters."""

import time

from harness import boot, wait_until
from harness.web import ask, client

# Longer than the watchdog's interval and TCP's retransmission timeout, so that an alarm left behind would ring.
QUIET_SECONDS = 0.5


def test_a_lone_request_takes_five_exits_and_idleness_none():
    """A busy host may spoil any one count, by holding the client's acknowledgement up."""
    with boot("HelloWorld", net="tap", machine="pc") as guest, client(guest) as connection:

        def exits_so_far():
            (core,) = guest.guest.monitor.call("query-stats", target="vcpu")
            counters = {counter["name"]: counter["value"] for counter in core["stats"]}
            return counters["exits"] - counters["irq_exits"]

        def exits_for(requests):
            before = exits_so_far()
            for _ in range(requests):
                ask(connection, "/")
            time.sleep(QUIET_SECONDS)
            return exits_so_far() - before

        wait_until(lambda: 0 < exits_for(1) <= 5 and exits_for(0) == 0, 120, "a cheap request with no sequel")
