"""Links an image, with each object placed by where it comes from.

A linker script can tell objects apart only by their file names, and those of a program are the user's to choose. So
Anoa's objects reach the linker through links called origin/ORIGIN-NAME, which kernel/arch/image.ld matches.
"""

import enum
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .. import tools
from ..paths import ROOT

_LINKS = Path("origin")
_NO_RESOURCES = "fpcres cannot read a file that {$R ...} names; mend it, or pack its contents with --embed"
_NEEDS_PIC = "\nNote: an image's code lies at high addresses, so compile C for it with -fPIC"


class Origin(enum.Enum):
    """In the order of linking. The first definition of a symbol wins, so the glue can override stock routines."""

    GLUE = "glue"  # rtl/
    KERNEL = "kernel"  # kernel/ and drivers/
    SERVICES = "services"
    SYSTEM = "system"  # Free Pascal's system unit
    STOCK = "stock"  # its other units
    PROGRAM = "program"


ORIGIN_OF_LAYER = {"kernel": Origin.KERNEL, "drivers": Origin.KERNEL, "rtl": Origin.GLUE, "services": Origin.SERVICES}


class LinkError(Exception):
    @property
    def undefined(self) -> set[str]:
        return set(re.findall(r"undefined reference to `(\w+)'", str(self)))


def link(
    objects: Mapping[Path, Origin], libraries: Sequence[Path], output: str, folder: Path, kept_symbols: Iterable[str]
) -> None:
    """Relative paths start at the folder."""
    (folder / _LINKS).mkdir(exist_ok=True)
    # Sorting makes the layout independent of which units this build happened to compile.
    ordered = sorted(objects, key=lambda path: (list(Origin).index(objects[path]), path.name))
    inputs = [_input_name(path, objects[path], folder) for path in ordered]
    inputs += [str(path) for path in libraries if path.suffix == ".a"]
    # A hypervisor copies the segments, so --nmagic saves padding them to pages.
    result = tools.run(
        "ld",
        *("-T", ROOT / "kernel/arch/image.ld", "-o", output),
        *("--gc-sections", "--allow-multiple-definition", "--nmagic", "-z", "noexecstack"),
        *(f"--undefined={name}" for name in kept_symbols),
        *(name for name in inputs if not name.endswith(".a")),
        # An archive serves only the objects before it, and in a group the other archives.
        *("--start-group", *(name for name in inputs if name.endswith(".a")), "--end-group"),
        *_dynamic_flags([path for path in libraries if path.suffix != ".a"]),
        folder=folder,
    )
    if result.returncode != 0:
        note = _NEEDS_PIC if "truncated to fit: R_X86_64_32 " in result.stdout else ""
        raise LinkError(_NO_RESOURCES if "FPC_RESSYMBOL" in result.stdout else result.stdout.rstrip() + note)


def _dynamic_flags(libraries: Sequence[Path]) -> list[str]:
    """Rtl.Libc enters the loader, which binds all symbols at once. Kernel.Arch.Layout protects the image's pages."""
    if not libraries:
        return []
    flags = ["-Bdynamic", "--no-dynamic-linker", "-z", "now", "-z", "norelro", "--hash-style=gnu", "--eh-frame-hdr"]
    # By -l, a library that has no soname is recorded without its folder.
    named = (flag for path in libraries for flag in (f"-L{path.parent}", f"-l:{path.name}"))
    return [*flags, "--allow-shlib-undefined", *named]


def _input_name(path: Path, origin: Origin, folder: Path) -> str:
    if origin in (Origin.STOCK, Origin.PROGRAM):
        # With a dot in front, no name looks like an option or like one of the links.
        return str(path) if path.is_absolute() else f"./{path}"
    name = _LINKS / f"{origin.value}-{path.name}"
    if not (folder / name).is_symlink():
        (folder / name).symlink_to(".." / path)
    return str(name)
