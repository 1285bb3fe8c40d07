"""The stored samples. Measuring a family replaces that family's result and keeps the others."""

import dataclasses
import json
import statistics
from pathlib import Path

from bench.shell import Failure

VERSION = 1

# By metric, then by system, one value a run; None for a run that failed.
Samples = dict[str, dict[str, list[float | None]]]


@dataclasses.dataclass(frozen=True)
class Result:
    conditions: str
    samples: Samples

    def successes(self, metric: str, system: str) -> list[float]:
        return [value for value in self.samples.get(metric, {}).get(system, []) if value is not None]

    def median(self, metric: str, system: str) -> float | None:
        values = self.successes(metric, system)
        return statistics.median(values) if values else None

    def failures(self, metric: str, system: str) -> int:
        return self.samples.get(metric, {}).get(system, []).count(None)

    def has_failures(self) -> bool:
        return any(None in values for row in self.samples.values() for values in row.values())


def load(file: Path) -> dict[str, Result]:
    if not file.exists():
        return {}
    try:
        stored = json.loads(file.read_text())
        if stored["version"] != VERSION:
            raise Failure(f"{file} has version {stored['version']}, not {VERSION}; remove it")
        return {name: Result(**result) for name, result in stored["families"].items()}
    except (ValueError, KeyError, TypeError) as error:
        raise Failure(f"{file} is damaged ({error}); remove it") from None


def save(file: Path, results: dict[str, Result]) -> None:
    families = {name: dataclasses.asdict(result) for name, result in results.items()}
    file.write_text(json.dumps({"version": VERSION, "families": families}, indent=1, ensure_ascii=False) + "\n")


def format_number(value: float) -> str:
    """Three significant digits: runs differ by more than that."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:f}".rstrip("0").rstrip(".")
