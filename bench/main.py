"""The benchmark's command line."""

import argparse
import dataclasses
import os
import re
import sys
from pathlib import Path

from bench import clients, kvm, network
from bench.guests import MEMORY_MIB, QEMU, has_kvm
from bench.measures import FAMILIES, headline
from bench.model import Family
from bench.report import chart, record, tables
from bench.schedule import systems_of, take_samples
from bench.shell import ROOT, WORK, Failure, install, run


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error:
        raise ValueError(text) from None


def select(names: list[str], systems: re.Pattern[str]) -> list[Family]:
    narrowed = (
        dataclasses.replace(family, probes=[probe for probe in family.probes if systems.search(probe.system.name)])
        for family in FAMILIES
        if family.name in names or not names
    )
    if families := [family for family in narrowed if family.probes]:
        return families
    raise Failure(f"no system's name matches {systems.pattern!r}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Measures Anoa beside its peers, and writes performance.json, .md and .svg. Needs root.",
        epilog="families:\n" + "\n".join(f"  {family.name:12}{family.summary}" for family in FAMILIES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("families", nargs="*", metavar="FAMILY", help="what to measure (default: all)")
    parser.add_argument(
        "--only", type=pattern, default="", metavar="REGEX", help="leave out systems whose names do not match"
    )
    parser.add_argument("--runs", type=positive, default=5, help="samples of each figure (default: 5)")
    parser.add_argument("--seconds", type=positive, default=2, help="the length of each load (default: 2)")
    parser.add_argument("--output", type=Path, default=ROOT / "docs", metavar="FOLDER", help="(default: docs)")
    parser.add_argument("--built", action="store_true", help="install and build nothing: an earlier run has")
    arguments = parser.parse_args()
    for name in set(arguments.families) - {family.name for family in FAMILIES}:
        parser.error(f"there is no family {name!r}; --help lists them")
    if os.geteuid() != 0:
        parser.error("it installs packages and makes a network namespace, so run it as root")
    return arguments


def prepare(families: list[Family]) -> None:
    systems = systems_of(families)
    WORK.mkdir(parents=True, exist_ok=True)
    needed = [package for system in systems for package in system.packages]
    install(["qemu-system-x86", "iproute2", *clients.PACKAGES, *needed])
    for system in systems:
        print(f"Building {system.name}", file=sys.stderr)
        system.build()


def describe_conditions(runs: int, seconds: int) -> str:
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].splitlines()[0].strip("\t :")
    qemu = run(QEMU, "--version").split()[3]
    mode = "with KVM" if has_kvm() else "emulating (TCG)"
    host = f"{len(os.sched_getaffinity(0))} cores of {processor}"
    return f"QEMU {qemu} {mode} on {host}; {MEMORY_MIB} MiB guests; runs: {runs}, loads of {seconds} s."


def measure(families: list[Family], arguments: argparse.Namespace) -> dict[str, record.Result]:
    for_lab = [family for family in families if family.needs_kvm_counters and not kvm.has_counters()]
    if for_lab and arguments.built:
        raise Failure(f"{for_lab[0].name} needs KVM, vhost-net and {kvm.COUNTERS}; without --built it uses ci/lab")
    # The lab comes first, since it may have to fetch its kernel.
    results = {
        family.name: kvm.measure_in_lab(family.name, arguments.only.pattern, arguments.seconds) for family in for_lab
    }
    network.enter_namespace()
    # A host's settings may make its clients prefer a key exchange that costs ten times as much as the usual one.
    os.environ["OPENSSL_CONF"] = os.devnull
    conditions = describe_conditions(arguments.runs, arguments.seconds)
    here = [family for family in families if family.name not in results]
    for name, samples in take_samples(here, arguments.runs, arguments.seconds).items():
        results[name] = record.Result(conditions, samples)
    return results


def main() -> int:
    arguments = parse_arguments()
    try:
        families = select(arguments.families, arguments.only)
        arguments.output.mkdir(parents=True, exist_ok=True)
        results = record.load(arguments.output / "performance.json")
        if not arguments.built:
            prepare(families)
        results |= measure(families, arguments)
    except (Failure, OSError) as failure:
        print(f"bench: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    record.save(arguments.output / "performance.json", results)
    tables.update_page(arguments.output / "performance.md", FAMILIES, results)
    if headline.FAMILY.name in results:
        (arguments.output / "performance.svg").write_text(chart.draw(results[headline.FAMILY.name], headline.CHARTED))
    for family in families:
        print(f"\n{family.name}: {family.summary}\n\n{tables.render(family, results[family.name])}")
    return int(any(results[family.name].has_failures() for family in families))
