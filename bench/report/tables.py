"""The Markdown tables. In the page, each family's stand between two comments that name it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from bench.model import Bound, Family, Target
from bench.report.record import Result, format_number


def update_page(page: Path, families: Iterable[Family], results: dict[str, Result]) -> None:
    text = page.read_text() if page.exists() else "# Performance\n"
    for family in families:
        if family.name not in results:
            continue
        opening, closing = f"<!-- {family.name} -->\n", f"<!-- end of {family.name} -->\n"
        if opening not in text:
            text += f"\n## {family.name}\n\n{opening}{closing}"
        before, _, rest = text.partition(opening)
        text = before + opening + render(family, results[family.name]) + closing + rest.partition(closing)[2]
    page.write_text(text)


def render(family: Family, result: Result) -> str:
    systems = list(dict.fromkeys(system for row in result.samples.values() for system in row))
    rows = [[metric, *(_cell(result, metric, system) for system in systems)] for metric in result.samples]
    parts = [_table(["", *systems], rows)]
    if family.targets:
        parts.append(_table(["", "Measured", "Target", "Met"], [_judge(target, result) for target in family.targets]))
    return "\n".join([*parts, f"`bench/run {family.name}`. {result.conditions}\n"])


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(heading) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, rule, *rows))


def _cell(result: Result, metric: str, system: str) -> str:
    values, median = result.successes(metric, system), result.median(metric, system)
    parts = [] if median is None else [f"**{format_number(median)}**"]
    if len(set(values)) > 1:
        parts.append(f"({format_number(min(values))} to {format_number(max(values))})")
    if failures := result.failures(metric, system):
        parts.append(f"{failures} of {failures + len(values)} failed")
    return " ".join(parts)


def _judge(target: Target, result: Result) -> list[str]:
    wanted = f"{target.bound.value} {format_number(target.limit)}"
    cells = [(metric, system.name) for metric, system in filter(None, (target.cell, target.over, target.minus))]
    medians = [median for cell in cells if (median := result.median(*cell)) is not None]
    if len(medians) < len(cells):
        has_failed = any(result.failures(*cell) for cell in cells)
        return [target.title, "failed" if has_failed else "not measured", wanted, "no" if has_failed else ""]
    value = medians[0] / medians[1] if target.over else medians[0] - sum(medians[1:])
    within = value >= target.limit if target.bound is Bound.AT_LEAST else value <= target.limit
    verdict = "no: runs failed" if result.failures(*cells[0]) else "yes" if within else "no"
    return [target.title, format_number(value), wanted, verdict]
