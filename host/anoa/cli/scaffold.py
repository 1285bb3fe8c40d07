"""Starts a project: a small service, its test, and a project file for Lazarus."""

import os
import re
import shlex
import sys
from html import escape
from pathlib import Path
from string import Template

from ..errors import BuilderError, say
from ..paths import library_folders

_TEMPLATES = {
    "service.pas.in": "{name}.pas",
    "project.lpi.in": "{name}.lpi",
    "test.py.in": "test_{lower_name}.py",
    "gitignore.in": ".gitignore",
}


def create_project(destination: str) -> None:
    folder = Path(os.path.abspath(destination))
    name = "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", folder.name))
    if not name:
        raise BuilderError(f"'{destination}' cannot name a project: it has no letter or digit")
    files = {
        folder / target.format(name=name, lower_name=name.lower()): Path(__file__).with_name("templates") / template
        for template, target in _TEMPLATES.items()
    }
    if taken := [path for path in files if path.exists() and path.name != ".gitignore"]:
        raise BuilderError(f"{taken[0]} exists already")
    fields = {
        "name": name,
        # With the suffix it is no reserved word, and no unit or routine of the program has that name.
        "identifier": re.sub(r"^\d+", "", re.sub(r"\W", "", name, flags=re.ASCII)) + "Service",
        "library": escape(";".join(map(str, library_folders()))),
        "builder": escape(os.path.abspath(sys.argv[0])),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for path, template in files.items():
        if not path.exists():
            path.write_bytes(os.fsencode(Template(template.read_text()).safe_substitute(fields)))
    say(f"made {destination}; run it with: anoa -r {shlex.quote(destination)}")
