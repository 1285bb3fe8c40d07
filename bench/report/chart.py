"""The README's chart: one group of bars for each metric, with the range of the runs as a line."""

from collections.abc import Iterator, Sequence
from html import escape

from bench.report.record import Result, format_number

WIDTH = 760
MARGIN = 16
BAR_LEFT = 120
BAR_ROOM = 480
ROW = 26
FIRST_COLOUR, OTHER_COLOUR, INK = "#c2571a", "#a9b2bc", "#24292f"


def draw(result: Result, metrics: Sequence[str]) -> str:
    shapes = []
    top = MARGIN
    for metric in metrics:
        shapes.append(_text(MARGIN, top, metric.replace("`", ""), 'font-weight="bold"'))
        shapes += _bars(result, metric, top + ROW)
        top += ROW * (len(result.samples[metric]) + 1) + MARGIN
    shapes.append(_text(MARGIN, top - MARGIN // 2, result.conditions, 'font-size="11"'))
    size = f'width="{WIDTH}" height="{top + ROW}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14" fill="{INK}">'
    return "\n".join([opening, f'<rect {size} rx="6" fill="#fff"/>', *shapes, "</svg>\n"])


def _bars(result: Result, metric: str, top: int) -> Iterator[str]:
    systems = result.samples[metric]
    scale = BAR_ROOM / max((value for system in systems for value in result.successes(metric, system)), default=1)
    for index, system in enumerate(systems):
        y = top + index * ROW
        values, median = result.successes(metric, system), result.median(metric, system)
        yield _text(MARGIN, y, system)
        label = [] if median is None else [format_number(median)]
        if median is not None:
            colour = OTHER_COLOUR if index else FIRST_COLOUR
            yield f'<rect x="{BAR_LEFT}" y="{y}" width="{median * scale:.1f}" height="20" fill="{colour}"/>'
            low, high = BAR_LEFT + min(values) * scale, BAR_LEFT + max(values) * scale
            yield f'<path d="M{low:.1f} {y + 10}H{high:.1f}" stroke="{INK}"/>'
        if failures := result.failures(metric, system):
            label.append(f"({failures} failed)")
        yield _text(round(BAR_LEFT + max(values, default=0) * scale) + 8, y, " ".join(label))


def _text(x: int, top: int, content: str, style: str = "") -> str:
    return f'<text x="{x}" y="{top + 15}" {style}>{escape(content)}</text>'
