"""--profile: runs a guest that samples itself, and writes folded stacks and a flame graph."""

import contextlib
import struct
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ..build import Image
from ..build.symbols import Symbols
from ..errors import say
from ..settings import Settings
from ..vm.foreground import Foreground
from .flames import Stack, draw

_HOTTEST = 10


def profile(image: Image, settings: Settings, name: str) -> int:
    """The files appear in the current folder, however the guest ends."""
    folded, graph = (Path(f"{name}-profile.{suffix}") for suffix in ("folded", "svg"))
    # Opened first, so that a folder which cannot be written does not cost a run.
    with folded.open("w", encoding="utf-8") as file, contextlib.closing(Symbols(image.symbols)) as symbols:
        run = Foreground(image, settings)
        code = run.run()
        stacks, anoa_routines = _named(run.guest.samples if run.guest else {}, symbols)
        file.writelines(f"{';'.join(stack)} {count}\n" for stack, count in sorted(stacks.items()))
    graph.write_text(draw(name, stacks, anoa_routines), encoding="utf-8")
    say(f"wrote {stacks.total()} samples to {folded} and {graph}{_summary(stacks)}")
    return code


def _named(samples: Mapping[bytes, int], symbols: Symbols) -> tuple[Counter[Stack], set[str]]:
    """The stacks, and which of their routines are Anoa's. A sample is a list of addresses, innermost first."""
    addresses = {sample: [address for (address,) in struct.iter_unpack("<Q", sample)] for sample in samples}
    distinct = {address for stack in addresses.values() for address in stack}
    routines = {address: symbols.describe(address).partition(" at ")[0] or "unknown" for address in distinct}
    stacks: Counter[Stack] = Counter()
    for sample, count in samples.items():
        stacks[tuple(routines[address] for address in reversed(addresses[sample]))] += count
    return stacks, {name for address, name in routines.items() if symbols.is_anoa_code(address)}


def _summary(stacks: Counter[Stack]) -> str:
    own: Counter[str] = Counter()
    for stack, count in stacks.items():
        own[stack[-1]] += count
    return "".join(f"\n{count / stacks.total():7.1%}  {name}" for name, count in own.most_common(_HOTTEST))
