"""--gdb: boots the guest paused, and attaches gdb at the program's first line."""

import contextlib
import signal
import tempfile
from pathlib import Path

from . import tools
from .build import Image
from .child import start_child
from .errors import say
from .foreground import Foreground
from .paths import PACKAGE
from .qemu import escaped
from .settings import Settings


def _start_up(stub: Path) -> list[str]:
    commands = [
        f"python import sys; sys.path.insert(0, {str(PACKAGE.parent)!r}); import anoa.gdb_commands; del sys.path[0]",
        f"target remote {stub}",
        # A software breakpoint would be overwritten as the firmware loads the image.
        "thbreak main",
        "continue",
    ]
    return [word for command in commands for word in ("-ex", command)]


def debug(image: Image, settings: Settings) -> int:
    gdb = tools.require("gdb")
    # Whoever can reach the stub controls the guest, so it is a socket in a private folder and not a port.
    with tempfile.TemporaryDirectory(prefix="anoa-") as folder:
        stub = Path(folder) / "gdb"
        paused = ("-S", "-chardev", f"socket,id=gdb,path={escaped(stub)},server=on,wait=off", "-gdb", "chardev:gdb")
        guest = Foreground(image, settings._replace(qemu_arguments=paused)).start()
        # QEMU answers only once it has made the socket.
        with contextlib.suppress(ConnectionError):
            guest.monitor.call("query-status")
        status = 1
        if guest.wait(0) is None:
            # Ctrl-C is meant for gdb, which shares the terminal and pauses the guest.
            signal.signal(signal.SIGINT, lambda *_: None)
            command = [gdb, "-quiet", *_start_up(stub), str(image.symbols)]
            status = start_child(command, stdin=None, start_new_session=False).wait()
        code = guest.wait(0.1)
        guest.kill()
        guest.wait()
    if guest.failure:
        say(guest.failure)
    return status if code is None else code
