"""Tells the routine, file and line of an address in an image, and whose code it is."""

import bisect
import functools
import glob
import os
import re
import shutil
import subprocess
from pathlib import Path

from .. import tools
from ..child import start_child
from . import elf, spelling

# Pairs of the bounds that image.ld marks. The system unit lies between the two.
_ANOA_CODE = (("anoa_code_start", "anoa_glue_code_end"), ("anoa_system_code_end", "anoa_services_code_end"))


def routine_name(symbol: str, source: str | None) -> str:
    """Turn UNIT$_$TCLASS_$__$$_METHOD$PARAMETERS into Unit.TClass.Method, in the letter case of its source file."""
    owner, separator, routine = symbol.removeprefix("P$").partition("_$$_")
    if not separator:
        return "main program" if symbol in ("main", "PASCALMAIN") else symbol
    unit, _, scopes = owner.partition("$_$")
    # Classes and enclosing routines; what follows a dollar sign in each is a parameter or a generic's checksum.
    names = [unit, *(scope.partition("$")[0] for scope in scopes.split("_$_")), routine.lstrip("$").partition("$")[0]]

    spellings = _spellings(unit.lower(), source)
    return ".".join(spellings.get(name.upper(), name) for name in (name.strip("_") for name in names) if name)


@functools.cache
def _spellings(unit: str, source: str | None) -> dict[str, str]:
    """Stock units come without their sources, but their .ppu files know how the routines are spelled."""
    files = [source] if source else glob.glob(f"{tools.DEBIAN_COMPILER}/units/*/*/{glob.escape(unit)}.ppu")
    text = "".join(Path(file).read_text("latin-1") for file in files if os.path.isfile(file))
    if source:
        words = [*re.findall(r"\w+", text), *re.findall(r"\w+(?:\.\w+)+", text)]
    else:
        # Each name follows its length, and what comes after it may look like more letters.
        words = [word[: ord(length)] for length, word in re.findall(r"([\x01-\x2f])(\w+)", text, re.ASCII)]
    # Of several spellings the last is kept, and that should be one in mixed case.
    ranked = sorted(dict.fromkeys(reversed(words)), key=lambda word: (not word.isupper(), not word.islower()))
    return {word.upper(): word for word in ranked}


class Symbols:
    """Looks addresses up in an unstripped image. It holds the file open, since the next build replaces it."""

    def __init__(self, image: Path) -> None:
        self._file = image.open("rb")
        self._addr2line: subprocess.Popen[bytes] | None = None

    @functools.cached_property
    def _symbols(self) -> list[elf.Symbol]:
        return elf.symbols(self._file.read())

    @functools.cached_property
    def _routines(self) -> list[elf.Symbol]:
        """In the order of their addresses, followed by the end of the code."""
        routines = (symbol for symbol in self._symbols if symbol.is_routine or symbol.name == "anoa_code_end")
        # Of several names for one address, the last is taken: the one that says most.
        return sorted(routines, key=lambda symbol: (symbol.address, "_$$_" in symbol.name))

    @functools.cached_property
    def _anoa_ranges(self) -> list[range]:
        address = {symbol.name: symbol.address for symbol in self._symbols}
        return [range(address[start], address[end]) for start, end in _ANOA_CODE]

    def is_anoa_code(self, address: int) -> bool:
        """As opposed to the program's and the stock units'."""
        return any(address in code for code in self._anoa_ranges)

    def describe(self, address: int) -> str:
        index = bisect.bisect_right(self._routines, address, key=lambda symbol: symbol.address)
        if not 0 < index < len(self._routines):
            return ""
        symbol = self._routines[index - 1].name
        file, _, line = self._line_of(address).rpartition(":")
        if line.isdigit() and line != "0":
            return f"{routine_name(symbol, file)} at {spelling.original(Path(os.path.normpath(file)))}:{line}"
        return routine_name(symbol, None)

    def _line_of(self, address: int) -> str:
        if not self._addr2line:
            # A host that builds with --docker may lack it, and then gets the routines alone.
            if not shutil.which("addr2line"):
                return ""
            descriptor = self._file.fileno()
            command = ["addr2line", "-e", f"/proc/self/fd/{descriptor}"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            self._addr2line = start_child(command, pass_fds=[descriptor], **pipes)
        assert self._addr2line.stdin and self._addr2line.stdout
        self._addr2line.stdin.write(b"%x\n" % address)
        self._addr2line.stdin.flush()
        return os.fsdecode(self._addr2line.stdout.readline()).strip()

    def close(self) -> None:
        self._file.close()
        if self._addr2line:
            self._addr2line.communicate()
