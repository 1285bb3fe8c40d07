"""Lends a deployment's socket to one QEMU at a time, which then serves it as if it were its own forwarded port."""

import contextlib
import socket
from pathlib import Path

from ... import tools
from ...build.compiler import run_compiler
from ...net.nics import USER_NETWORK
from ...paths import cache_folder
from ...settings import Port
from ...vm.monitor import Monitor


def library() -> Path:
    """What QEMU must have preloaded."""
    source = Path(__file__).with_name("borrowing.pas")
    with cache_folder(source.stem, source.read_bytes()) as folder:
        shared = folder / "borrowing.so"
        if not shared.exists():
            run_compiler(source, folder, ["-O2", "-Cg", "-B"])
            tools.check("ld", "-shared", "-Bsymbolic", "-z", "noexecstack", "-o", "new", "borrowing.o", folder=folder)
            (folder / "new").replace(shared)
        return shared


def lend(monitor: Monitor, holder: socket.socket, port: Port) -> bool:
    """False if QEMU could not load the library, as when it is linked statically."""
    monitor.call("getfd", [holder.fileno()], fdname="lent")
    complaint = monitor.human(f"hostfwd_add {_rule(port)}-:{port.guest}")
    monitor.call("closefd", fdname="lent")
    return not complaint


def take_back(monitor: Monitor, port: Port) -> None:
    """QEMU keeps the connections that it has accepted. One that has ended needs no telling."""
    with contextlib.suppress(OSError):
        monitor.human(f"hostfwd_remove {_rule(port)}")


def is_connecting(monitor: Monitor) -> bool:
    """Whether QEMU has accepted a client whose handshake with the guest is not over."""
    with contextlib.suppress(OSError):
        return "TCP[SYN_SENT]" in monitor.human("info usernet")
    return False


def _rule(port: Port) -> str:
    return f"{USER_NETWORK} {port.protocol}:{port.address}:{port.host}"
