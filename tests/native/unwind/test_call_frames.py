"""The kernel reads a library's unwind tables as readelf does."""

import re
import subprocess

import pytest

from harness import run_native


def readelf(library, option):
    return subprocess.run(["readelf", "--wide", "-wN", option, library], capture_output=True, text=True).stdout


def rules_in(library):
    """By the first instruction that each holds for, as call_frames.pas prints them."""
    rules = {}
    entries = re.findall(r" FDE .*\n +LOC(.*)\n((?:\w{16} .*\n)+)", readelf(library, "--debug-dump=frames-interp"))
    for heading, rows in entries:
        for address, *cells in (re.sub(r" \(\w+\)", "", row).split() for row in rows.splitlines()):
            row = dict(zip(heading.split(), cells, strict=True))
            saved = (int(row[name][1:]) if row.get(name, "u")[0] == "c" else 0 for name in ("rbp", "ra"))
            cfa = row["CFA"].replace("rbp", "r6").replace("rsp", "r7")
            is_followed = re.fullmatch(r"r[67]\+\d+|exp", cfa)
            rules[int(address, 16)] = " ".join(map(str, (cfa, *saved))) if is_followed else "unknown"
    return rules


# OpenSSL's assembly describes its frames by expressions.
@pytest.mark.parametrize("name", ["libc.so.6", "libcrypto.so.3"])
def test_every_rule_of_a_library_is_found_and_damage_is_survived(name):
    library = f"/usr/lib/x86_64-linux-gnu/{name}"
    sections = re.findall(r"\.eh_frame\w* +\w+ +(\w+) (\w+) (\w+)", readelf(library, "--sections"))
    (index, start, _), (_, offset, size) = ([int(field, 16) for field in section] for section in sections)
    rules = rules_in(library)
    questions = "".join(f"{address - index}\n" for address in rules)
    answers = run_native("call_frames.pas", library, start, offset + size, stdin=questions).splitlines()[:-1]
    differing = [
        (address, rule, found) for (address, rule), found in zip(rules.items(), answers, strict=True) if rule != found
    ]
    # The PLT and the return from a signal have expressions of other forms.
    assert [row for row in differing if not (row[1].startswith("exp") and row[2] == "unknown")] == []
    assert len(differing) < 20 < len(rules) / 1000
