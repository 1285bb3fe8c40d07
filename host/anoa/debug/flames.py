"""Draws a flame graph: callers below callees, each as wide as its share of the samples."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from html import escape

# Routines, outermost first.
Stack = tuple[str, ...]

_WIDTH = 1400
_ROW = 18
_LETTER_WIDTH = 7.3
_NARROWEST = 0.3


def draw(title: str, stacks: Mapping[Stack, int], anoa_routines: Set[str] = frozenset()) -> str:
    """Anoa's routines get cool colours, and all others warm ones."""
    rooted = {(title, *stack): count for stack, count in stacks.items()}
    height = _ROW * max(map(len, rooted), default=1)
    size = f'viewBox="0 0 {_WIDTH} {height}" font-family="monospace" font-size="12"'
    boxes = _boxes(rooted, sum(stacks.values()), 0, height - _ROW, anoa_routines)
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *boxes, "</svg>\n"])


def _boxes(stacks: Mapping[Stack, int], total: int, left: float, top: int, cool: Set[str]) -> Iterator[str]:
    callees: defaultdict[str, dict[Stack, int]] = defaultdict(dict)
    for stack, count in stacks.items():
        if stack:
            callees[stack[0]][stack[1:]] = count
    for name, above in sorted(callees.items()):
        count = sum(above.values())
        width = _WIDTH * count / total
        if width >= _NARROWEST:
            colour = _colour(name, name in cool)
            yield (
                f"<g><title>{escape(name)}: {count} samples, {count / total:.1%}</title>"
                f'<rect x="{left:.1f}" y="{top}" width="{width:.1f}" height="{_ROW - 1}" fill="{colour}"/>'
                f'<text x="{left + 2:.1f}" y="{top + 13}">{escape(_shortened(name, width))}</text></g>'
            )
            yield from _boxes(above, total, left, top - _ROW, cool)
        left += width


def _colour(name: str, is_cool: bool) -> str:
    hue = 180 if is_cool else 10
    return f"hsl({hue + zlib.crc32(name.encode(errors='replace')) % 40}, 75%, 72%)"


def _shortened(name: str, width: float) -> str:
    """The end of a name says the most."""
    room = int((width - 4) / _LETTER_WIDTH)
    if len(name) <= room:
        return name
    return "…" + name[1 - room :] if room > 3 else ""
