"""Turns a Lazarus project, with the packages that it requires, into a program to build."""

import contextlib
import glob
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

from ..paths import LAYERS, PROJECT_SUFFIX, is_program
from . import spelling
from .compiler import CompileError
from .lazarus import LazarusFile, PackageFile, ProjectFile, Requirement
from .program import Package, Program

_STOCK_PACKAGE = "fcl"
_GRAPHICAL_PACKAGES = ("lcl", "lclbase", "ideintf")
_PATTERNS_BELOW = ("*.lpk", "*/*.lpk", "*/*/*.lpk", "*/*/*/*.lpk")
_INSTALLED = ("/usr/lib/lazarus/*/components", "/usr/share/lazarus/*/components", "/usr/share/lazarus/components")
_MARK_OF_ANOA = Path("kernel/anoa.inc")


def main_file(path: Path) -> Path:
    """Of a project, or of a program that has none."""
    return ProjectFile(path).main_file() if path.suffix.lower() == PROJECT_SUFFIX else path


def read_project(path: Path, include_folders: Sequence[Path] = ()) -> Program:
    """The include folders come before the project's own, and packages are sought in them too."""
    project = ProjectFile(path)
    source = project.main_file()
    if not is_program(source):
        raise project.error(f"its main file {source.name} is a unit or a library, not a program")
    try:
        packages = _required_by(project, [*include_folders, path.parent])
        usage = [option for package in packages for option in package.usage_options()]
        # A project may include the files of its packages.
        inherited = [f"-Fi{folder}" for package in packages for folder in package.include_folders()]
        own, *others = (_settings(file, usage) for file in (project, *packages))
    except CompileError as error:
        raise CompileError(str(error), [path, *error.sources]) from None
    # A folder that was named to find a package is that package's, and its units are to have their own options.
    added = (folder for folder in include_folders if all(folder not in package.folders for package in others))
    return Program(
        source,
        include_folders=tuple(folder for folder in (*added, *own.folders) if folder != source.parent),
        options=(*own.options, *inherited),
        packages=tuple(others),
        project_files=tuple(file.path for file in (project, *packages)),
        notes=tuple(dict.fromkeys(note for file in (project, *packages) for note in file.notes)),
    )


def _settings(file: LazarusFile, usage: Sequence[str]) -> Package:
    units, includes, binaries = map(_without_anoa, (file.unit_folders(), file.include_folders(), file.binary_folders()))
    paths = [f"-Fi{folder}" for folder in includes]
    folders = dict.fromkeys([file.path.parent, *units, *includes, *binaries])
    return Package(tuple(folders), (*file.options(), *usage, *paths))


def _without_anoa(folders: Sequence[Path]) -> list[Path]:
    """A project from --new lists Anoa's folders for the editor's sake, perhaps those of another release."""

    def is_of_anoa(folder: Path) -> bool:
        layers = (path for path in (folder, *folder.parents) if path.name in LAYERS)
        return any((layer.parent / _MARK_OF_ANOA).exists() for layer in layers)

    return list(itertools.filterfalse(is_of_anoa, folders))


def _required_by(project: ProjectFile, folders: Sequence[Path]) -> list[PackageFile]:
    """However indirectly. One that is missing matters only if a unit is: many name the LCL for their icons alone."""
    files: list[LazarusFile] = [project]
    packages: list[PackageFile] = []
    seen = {_STOCK_PACKAGE}
    while files:
        file = files.pop(0)
        for requirement in file.requirements():
            if (name := requirement.name.lower()) in seen:
                continue
            seen.add(name)
            start = f"Note: {file.path.name} requires the package {requirement.name}"
            if name in _GRAPHICAL_PACKAGES:
                file.notes.append(f"{start}, which is for programs with windows; a guest has no screen")
            elif path := next(_candidates(requirement, [file.path.parent, *folders]), None):
                packages.append(PackageFile(path))
                files.append(packages[-1])
            else:
                file.notes.append(f"{start}, which was not found; name the folder of {requirement.name}.lpk with -I")
    return packages


def _candidates(requirement: Requirement, folders: Sequence[Path]) -> Iterator[Path]:
    def below(roots: Sequence[Path]) -> Iterator[Path]:
        paths = (path for pattern in _PATTERNS_BELOW for root in roots for path in sorted(root.glob(pattern)))
        return (path for path in paths if path.stem.lower() == requirement.name.lower())

    installed = [Path(folder) for pattern in _INSTALLED for folder in sorted(glob.glob(pattern), reverse=True)]
    recorded = [requirement.file] if requirement.file else []
    paths = itertools.chain(recorded, below(folders), _opened_in_lazarus(requirement.name), below(installed))
    return filter(os.path.isfile, paths)


def _opened_in_lazarus(name: str) -> Iterator[Path]:
    settings = Path.home() / ".lazarus"
    with contextlib.suppress(OSError, ElementTree.ParseError):
        for link in ElementTree.parse(settings / "packagefiles.xml").iterfind("UserPkgLinks/*"):
            fields = {field.tag: field.get("Value", "") for field in link}
            if fields.get("Name", "").lower() == name.lower():
                yield spelling.locate(settings, fields.get("Filename", ""))
