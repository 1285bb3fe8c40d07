"""Chooses the optional units, which no `uses` clause names: drivers, and glue for Free Pascal's stock units.

Such a unit asks to be linked by comment lines, any one of which suffices:

    {%link-when always}
    {%link-when unit NAME...}    the program uses one of these units of Anoa or Free Pascal, however indirectly

Where units cannot tell, a flag of the builder does: see `rules_of_flags`. Units go by their names in lower case.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Set
from pathlib import Path
from typing import NamedTuple

from ..errors import BuilderError
from .program import Program

# Every program sees this name, so it should be nobody's identifier.
GENERATED_UNIT = "anoa_optional_units"
LIBC = "rtl.libc"

_DIRECTIVE = re.compile(rb"^[ \t]*\{%link-when (.*)\}[ \t\r]*$", re.MULTILINE)
_INITIALIZATION_ORDER = ("drivers", "kernel", "rtl", "services")
_START = "rtl.start"
# Any other unit may draw random numbers as it starts, or end the guest with a message and an exit code for the host.
_FIRST = ("drivers.virtio.channel", "drivers.virtio.console", "drivers.virtio.entropy")

Uses = Mapping[str, Set[str]]


class Rule(NamedTuple):
    unit: str
    triggers: frozenset[str] = frozenset()  # with none, it always holds


def rules_of_flags(program: Program) -> list[Rule]:
    wanted = {"kernel.sched.profiler": program.profile, "drivers.virtio.vsock": program.vsock}
    return [Rule(unit) for unit, is_wanted in wanted.items() if is_wanted]


def rules_of_libc() -> list[Rule]:
    """No `uses` clause tells whether C code opens sockets, so it always may."""
    return [Rule(unit) for unit in (LIBC, "kernel.linux.sockets", "kernel.net.socket.resolver")]


def has_network(units: Set[str]) -> bool:
    return "kernel.net.percore.init" in units


def serves_http(units: Set[str]) -> bool:
    return not units.isdisjoint(("anoa.http", "fphttpserver"))


def read_rules(sources: Mapping[Path, bytes]) -> list[Rule]:
    marked = ((path, text) for path, text in sources.items() if b"{%link-when" in text)
    return [_rule(path.stem, condition.decode()) for path, text in marked for condition in _DIRECTIVE.findall(text)]


def _rule(unit: str, condition: str) -> Rule:
    match condition.lower().split():
        case ["always"]:
            return Rule(unit)
        case ["unit", *triggers] if triggers:
            return Rule(unit, frozenset(triggers))
    raise BuilderError(f"{unit} has an unknown condition: link-when {condition}")


def reachable(units: Iterable[str], uses: Uses) -> set[str]:
    found = set(units)
    pending = list(found)
    while pending:
        new = uses.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def choose(rules: Iterable[Rule], used: Set[str], uses: Uses) -> set[str]:
    """The least choice that satisfies all rules. What a chosen unit uses may call for further ones."""
    chosen: set[str] = set()
    while True:
        linked = reachable({_START, *used, *chosen}, uses)
        needed = {rule.unit for rule in rules if not rule.triggers or rule.triggers & linked}
        if needed == chosen:
            return chosen
        chosen = needed


def generated_source(chosen: Iterable[str], name_of: Callable[[str], str]) -> str:
    """The unit that the compiler loads ahead of the program's own. Its `uses` clause is the order of start-up."""
    ordered = sorted(chosen, key=lambda unit: (_INITIALIZATION_ORDER.index(unit.partition(".")[0]), unit))
    ordered.sort(key=lambda unit: unit not in _FIRST)
    names = ",\n  ".join(map(name_of, [_START, *ordered]))
    return f"unit {name_of(GENERATED_UNIT)};\n\ninterface\n\nuses\n  {names};\n\nimplementation\n\nend.\n"
