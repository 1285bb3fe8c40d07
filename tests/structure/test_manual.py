"""The manual's programs compile, and its links lead somewhere."""

import re

import pytest

from anoa.build import Program, build
from anoa.cli.options import HELP
from harness import ROOT

PAGES = [*ROOT.glob("README.md"), *sorted((ROOT / "docs").glob("*.md"))]
COMPLETE_SOURCE = re.compile(r"^```pascal\n((program|unit) ([\w.]+);.*?\nend\.\n)```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_programs_compile_and_links_resolve(page, tmp_path):
    text = page.read_text()
    for source, kind, name in COMPLETE_SOURCE.findall(text):
        path = tmp_path / (f"{name.lower()}.pas" if kind == "unit" else "manual.pas")
        path.write_text(source)
        if kind == "program":
            assert build(Program(path)).path.read_bytes().startswith(b"\x7fELF"), name
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
    targets = [target.partition("#")[0] for target in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in target]
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_flag_is_in_the_manual():
    manual = (ROOT / "docs" / "builder.md").read_text()
    assert [flag for flag in re.findall(r"--[a-z-]+", HELP) if not re.search(rf"{flag}(?![a-z-])", manual)] == []
