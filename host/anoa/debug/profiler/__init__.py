"""--profile: runs a guest that samples itself, and writes folded stacks and a flame graph."""

import contextlib
import functools
import struct
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ...build import Image
from ...errors import say
from ...settings import Settings
from ...vm.foreground import Foreground
from ..backtrace import Symbols
from .flames import Stack, draw

_HOTTEST = 10


def profile(image: Image, settings: Settings, name: str) -> int:
    """The files appear in the current folder, however the guest ends."""
    folded, graph = (Path(f"{name}-profile.{suffix}") for suffix in ("folded", "svg"))
    # Opened first, so that a folder which cannot be written does not cost a run.
    with folded.open("w", encoding="utf-8") as file, contextlib.closing(Symbols(image.symbols)) as symbols:
        run = Foreground(image, settings)
        code = run.run()
        stacks = _named(run.guest.samples if run.guest else {}, symbols)
        file.writelines(f"{';'.join(stack)} {count}\n" for stack, count in sorted(stacks.items()))
    graph.write_text(draw(name, stacks), encoding="utf-8")
    say(f"wrote {stacks.total()} samples to {folded} and {graph}{_summary(stacks)}")
    return code


def _named(samples: Mapping[bytes, int], symbols: Symbols) -> Counter[Stack]:
    """A sample is a list of addresses, innermost first."""

    @functools.cache
    def routine(address: int) -> str:
        return symbols.describe(address).partition(" at ")[0] or "unknown"

    stacks: Counter[Stack] = Counter()
    for sample, count in samples.items():
        stacks[tuple(routine(address) for (address,) in struct.iter_unpack("<Q", sample))[::-1]] += count
    return stacks


def _summary(stacks: Counter[Stack]) -> str:
    own: Counter[str] = Counter()
    for stack, count in stacks.items():
        own[stack[-1]] += count
    return "".join(f"\n{count / stacks.total():7.1%}  {name}" for name, count in own.most_common(_HOTTEST))
