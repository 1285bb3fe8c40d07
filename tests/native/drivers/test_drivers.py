"""The parts of the drivers that touch no hardware."""

import pytest

from harness import run_native


@pytest.mark.parametrize("program", ["virtio_queue", "acpi_aml", "clone_keys", "vsock_protocol", "vsock_transfer"])
def test_natively(program):
    run_native(f"{program}.pas")
