"""Helps the builder's tests write small programs."""

import pytest


@pytest.fixture
def write(tmp_path):
    """write(NAME, TEXT) saves a file in the test's own folder, and returns its path."""

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write
