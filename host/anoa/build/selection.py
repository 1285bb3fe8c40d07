"""Chooses the drivers and the glue that a program needs.

An optional unit asks to be linked by comment lines, any one of which suffices:

    {%link-when always}
    {%link-when unit NAME...}       one of these units is linked
    {%link-when symbol REGEX}       a matching symbol survives in the image
    {%link-when reference REGEX}    the user's own code refers to a matching symbol
"""

import re
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from typing import NamedTuple

from ..errors import BuilderError

GENERATED_UNIT = "Rtl.Linked"
_DIRECTIVE = re.compile(rb"^[ \t]*\{%link-when (\w+) *(.*)\}[ \t\r]*$", re.MULTILINE)
_INITIALIZATION_ORDER = ("drivers", "kernel", "rtl", "services")
_ENTROPY = "drivers.virtio.entropy"


class Rule(NamedTuple):
    unit: str
    kind: str
    argument: str


class Evidence(NamedTuple):
    """What is known of the program so far."""

    units: Set[str] = frozenset()
    references: Set[str] = frozenset()
    symbols: Set[str] = frozenset()


def read_rules(sources: Mapping[Path, bytes]) -> list[Rule]:
    return [
        Rule(path.stem, kind.decode(), argument.decode().strip())
        for path, text in sources.items()
        if b"{%link-when" in text
        for kind, argument in _DIRECTIVE.findall(text)
    ]


def _holds(rule: Rule, evidence: Evidence) -> bool:
    match rule.kind:
        case "always":
            return True
        case "unit":
            return not evidence.units.isdisjoint(rule.argument.lower().split())
        case "symbol":
            return any(map(re.compile(rule.argument).search, evidence.symbols))
        case "reference":
            return any(map(re.compile(rule.argument).search, evidence.references))
    raise BuilderError(f"{rule.unit} has an unknown condition: link-when {rule.kind}")


def further_units(rules: Iterable[Rule], chosen: Set[str], evidence: Evidence) -> set[str]:
    return {rule.unit for rule in rules if rule.unit not in chosen and _holds(rule, evidence)}


def generated_source(chosen: Iterable[str]) -> str:
    """The unit that the compiler loads ahead of the program's own. Its `uses` clause is the order of start-up."""
    ordered = sorted(chosen, key=lambda unit: (_INITIALIZATION_ORDER.index(unit.partition(".")[0]), unit))
    # Any other unit may draw random numbers as it starts.
    ordered.sort(key=lambda unit: unit != _ENTROPY)
    names = ",\n  ".join(["Rtl.Start", *ordered])
    return f"unit {GENERATED_UNIT};\n\ninterface\n\nuses\n  {names};\n\nimplementation\n\nend.\n"
