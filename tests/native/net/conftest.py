"""A stack that listens on port 80, and a scripted peer that is connected to it."""

import pytest

from harness.wire import Peer, Stack


@pytest.fixture
def stack():
    with Stack() as stack:
        stack.meet()
        stack("listen", 80, 8)
        yield stack


@pytest.fixture
def peer(stack):
    return Peer(stack).open()
