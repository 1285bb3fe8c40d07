"""What the host's kernel offers a guest. Each function returns the obstacle, or None if there is none.

No device is opened for this: some sandboxes pass their own host's devices in, on a processor that cannot run a guest.
"""

import os

VHOST_NET = "/dev/vhost-net"
VHOST_VSOCK = "/dev/vhost-vsock"


def processor_flags() -> set[str]:
    with open("/proc/cpuinfo") as processors:
        return set(next((line for line in processors if line.startswith("flags")), "").split())


def _why_no_device(path: str, module: str) -> str | None:
    if not processor_flags() & {"vmx", "svm"}:
        return "this processor offers neither vmx nor svm"
    if not os.path.exists(path):
        return f"{path} is missing; load the module {module}"
    if not os.access(path, os.R_OK | os.W_OK):
        return f"you may not open {path}; join the group kvm"
    return None


def why_no_kvm() -> str | None:
    return _why_no_device("/dev/kvm", "kvm_intel or kvm_amd")


def why_no_vhost_net() -> str | None:
    return _why_no_device(VHOST_NET, "vhost_net")


def why_no_vhost_vsock() -> str | None:
    return _why_no_device(VHOST_VSOCK, "vhost_vsock")
