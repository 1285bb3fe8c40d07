"""Tells which of a guest's cores are hung, and has them print where. Kernel.Sched.Pulses is the guest's half."""

import contextlib
import re
import threading

from .guest import Guest

_WORDS_PER_CORE = 8
_HALTED = 0
_BACKTRACE_SECONDS = 3


class Pulses:
    """Looks at core 0, which has the devices, and at those that serve a port. The others may compute as they like."""

    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._before: dict[int, int] = {}

    def held_cores(self) -> list[int]:
        """Those still in the same round of their loop as at the last call. Raises OSError if QEMU does not answer."""
        before, self._before = self._before, self._read()
        return [core for core, began in self._before.items() if began != _HALTED and began == before.get(core)]

    def _read(self) -> dict[int, int]:
        address, mask = 0, 1
        for words in (event.split() for event in list(self._guest.events)):
            if words[:1] == ["pulses"]:
                address, mask = int(words[1]), mask | int(words[2])
        if not address:
            return {}
        dump = self._guest.monitor.human(f"xp /{mask.bit_length() * _WORDS_PER_CORE}gx {address:#x}")
        pulses = re.findall(r" 0x([0-9a-f]+)", dump)[::_WORDS_PER_CORE]
        return {core: int(pulse, 16) for core, pulse in enumerate(pulses) if mask >> core & 1}


def print_backtraces(guest: Guest, cores: int) -> list[int]:
    """Have each core write its backtrace to the error stream, by an NMI. Returns those that did not."""

    def interrupt() -> None:
        with contextlib.suppress(OSError):
            guest.monitor.call("inject-nmi")

    # QEMU itself may be what hangs.
    threading.Thread(target=interrupt, daemon=True).start()
    silent = list(range(cores))
    while silent:
        guest.wait_for_event(f"backtrace {silent[0]}", _BACKTRACE_SECONDS)
        before, silent = silent, [core for core in silent if f"backtrace {core}" not in guest.events]
        if silent == before:
            break
    return silent
