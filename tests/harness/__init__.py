"""What the three layers of tests stand on.

native/   run_native("x.pas")          kernel logic, compiled for Linux
guest/    check_guest("x.pas")         one property an image
system/   with boot("Echo") as echo:   real clients against a running guest

A program's name is a path, a file in a folder called programs, or an example.
"""

from anoa.paths import ROOT

from .builder import BUILDER, run_builder, start_builder
from .guests import Machine, boot, build_image, check_guest, run_guest
from .namespace import GUEST_ADDRESS, HOST_ADDRESS, Namespace
from .native import compile_native, run_native
from .waiting import free_port, wait_until

__all__ = [
    "BUILDER",
    "GUEST_ADDRESS",
    "HOST_ADDRESS",
    "ROOT",
    "Machine",
    "Namespace",
    "boot",
    "build_image",
    "check_guest",
    "compile_native",
    "free_port",
    "run_builder",
    "run_guest",
    "run_native",
    "start_builder",
    "wait_until",
]
