"""What the container runtime urunc needs to know of an image, and what it can pass to a guest."""

import base64
import os
import re
from collections.abc import Sequence

from ..errors import BuilderError, say

KERNEL = "anoa.elf"
_SETTINGS = {
    # Anoa takes its command line as Linux does, so urunc may treat it as a Linux kernel.
    "unikernelType": "linux",
    "hypervisor": "qemu",
    "binary": f"/{KERNEL}",
    # Older versions would pass the container's root as a disk, and fail unless the snapshotter is devmapper.
    "useDMBlock": "false",
}
ANNOTATIONS = {
    f"com.urunc.unikernel.{key}": base64.b64encode(text.encode()).decode() for key, text in _SETTINGS.items()
}
# Among the image's variables, this tells the guest whose command line it has, even without a network.
MARK = "anoa.urunc=1"
# QEMU takes 4,095 bytes. The rest is for urunc's own words, and the variables that containerd and Kubernetes add.
_ROOM = 3500
# Where the guest takes the next variable to begin.
_NAME = r"[A-Za-z_][A-Za-z0-9_.-]*="


def check_command_line(environment: Sequence[str], command: Sequence[str]) -> None:
    """Refuse settings that do not fit the guest's command line, and warn of those that it cannot express."""
    words = [*environment, *(f"'{word}'" if " " in word else word for word in command)]
    size = len(os.fsencode(" ".join(words)))
    if size > _ROOM:
        raise BuilderError(
            f"the environment and the arguments take {size} bytes, and urunc's command line has room for {_ROOM};"
            " put long values in a file, with --embed"
        )
    for variable in environment:
        name, _, value = variable.partition("=")
        if not re.match(_NAME, variable):
            say(
                f"urunc will lose the variable {name}: use letters, digits and _.- in its name, and start with a letter"
            )
        elif re.search(f" {_NAME}", value) and not re.fullmatch(r'"[^"]*"', value):
            say(f"urunc will cut the value of {name} where it looks like another variable; put it in double quotes")
    for number, argument in enumerate(command):
        if argument != argument.strip():
            say(f"urunc will trim argument {number}")
