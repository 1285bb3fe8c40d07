"""The short set that every change runs on KVM."""

import pytest


@pytest.fixture(autouse=True, scope="session")
def _on_kvm(pytestconfig):
    assert pytestconfig.option.kvm, "these tests need KVM: ci/test --kvm tests/kvm"
