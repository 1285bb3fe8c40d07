import http.client

import pytest

from harness import Namespace
from harness.web import ask


@pytest.fixture
def fetch_8080():
    """The test runs in a network namespace of its own, and this asks whoever has its port 8080."""

    def fetch(target, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", 8080, timeout=60)
        try:
            return ask(connection, target, "POST" if body else "GET", body).body
        finally:
            connection.close()

    with Namespace() as namespace, namespace.entered():
        yield fetch
