"""Reads Lazarus's files for a project (.lpi) and for a package (.lpk), in the formats since version 0.9."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from . import spelling
from .compiler import CompileError

MAX_BYTES = 16 << 20

_MACRO = re.compile(r"\$(\w*)\(([^()]*)\)")
_MACRO_DEPTH = 8
_LONGEST_VALUE = 1 << 16
_TARGET = {"targetcpu": "x86_64", "targetos": "linux", "srcos": "unix", "fpcver": "3.2.2", "fpc_fullversion": "30202"}
# Lazarus's compiled units are of no use here, and nor are the paths that only lead to them.
_OUTPUT_MACROS = re.compile(
    r"\$\((ProjOutDir|PkgOutDir|ProjUnitPath|ProjIncPath|PkgUnitPath|PkgIncPath)\)", re.IGNORECASE
)
_MODES = ("fpc", "objfpc", "delphi", "delphiunicode", "tp", "macpas", "iso", "extendedpascal")
# Lazarus leaves out a setting that has its default. Each option stands for the other value.
_ON_BY_DEFAULT = {"CStyleOperator": "-Sc-", "AllowLabel": "-Sg-", "CPPInline": "-Si-"}
_OFF_BY_DEFAULT = {
    "IncludeAssertionCode": "-Sa",
    "CStyleMacros": "-Sm",
    "InitConstructor": "-Ss",
    "TypedAddress": "-Sy",
    "IOChecks": "-Ci",
    "RangeChecks": "-Cr",
    "OverflowChecks": "-Co",
}
_FIRST_VERSION_WITH_ANSI_STRINGS = 9
# These say what the source means. How to optimize, link and report is the builder's affair.
_MEANINGFUL_OPTION = re.compile(r"-([duMR].+|S[^e]+|C[iorR]+-?|F[cN].+)")


class Requirement(NamedTuple):
    name: str
    file: Path | None  # where the package was when the project was saved


class LazarusFile:
    """What projects and packages have in common. Paths are absolute, and in the letter case of the disk."""

    def __init__(self, path: Path, section: str, kind: str) -> None:
        self.path = path
        self.notes: list[str] = []
        self._root = self._parse()
        own = self._root.find(section)
        if own is None:
            raise self.error(f"it is no Lazarus {kind}: there is no <{section}>")
        self._own = own
        self._macros = dict(_TARGET)
        self._compiler: Element = _child(own, "CompilerOptions")
        self._custom: list[str] = []

    def error(self, problem: str) -> CompileError:
        return CompileError(f"cannot use {self.path}: {problem}", [self.path])

    def _parse(self) -> Element:
        try:
            with self.path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
            if len(data) > MAX_BYTES:
                raise self.error(f"it is larger than {MAX_BYTES >> 20} MiB")
            return ElementTree.fromstring(data.lstrip())
        except OSError as error:
            raise self.error(str(error.strerror)) from None
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise self.error(f"it is not well-formed XML: {error}") from None

    def _expand(self, text: str) -> str:
        """Macros may nest. One that is unknown stays as it is."""

        def value(macro: re.Match[str]) -> str:
            function, argument = macro[1].lower(), macro[2]
            if function == "env":
                return os.environ.get(argument, "")
            return macro[0] if function else self._macros.get(argument.lower(), macro[0])

        for _ in range(_MACRO_DEPTH):
            if len(text) > _LONGEST_VALUE:
                raise self.error(f"the value '{text[:40]}...' is longer than {_LONGEST_VALUE:,} characters")
            text = _MACRO.sub(value, text)
        return text

    def _locate(self, text: str) -> Path:
        return spelling.locate(self.path.parent, self._expand(text.strip()))

    def _words(self) -> list[str]:
        """The custom options."""
        text = self._expand(" ".join([_value(self._compiler, "Other/CustomOptions"), *self._custom]))
        lexer = shlex.shlex(text, posix=True)
        lexer.whitespace_split, lexer.commenters, lexer.escape, lexer.quotes = True, "", "", '"'
        try:
            return list(lexer)
        except ValueError:
            raise self.error(f"a quote is not closed in the custom options {text.strip()}") from None

    def _folders(self, setting: str, *options: str) -> list[Path]:
        custom = (word[len(option) :] for word in self._words() for option in options if word.startswith(option))
        text = ";".join([_value(self._compiler, f"SearchPaths/{setting}"), *custom])
        entries = [
            entry for entry in self._expand(text).split(";") if entry.strip() and not _OUTPUT_MACROS.search(entry)
        ]
        return list(dict.fromkeys(folder for entry in entries for folder in self._matches(entry)))

    def _matches(self, entry: str) -> Iterator[Path]:
        path = self._locate(entry)
        if path.name in ("*", "**") and os.path.isdir(path.parent):
            yield from sorted(folder for folder in path.parent.glob(path.name) if folder.is_dir())
        elif os.path.isdir(path):
            yield path
        else:
            reason = "it has a macro that only Lazarus knows" if _MACRO.search(entry) else "there is no such folder"
            self.notes.append(f"Note: {self.path.name} searches {entry.strip()}, but {reason}")

    def unit_folders(self) -> list[Path]:
        return self._folders("OtherUnitFiles", "-Fu")

    def include_folders(self) -> list[Path]:
        return self._folders("IncludeFiles", "-Fi", "-I")

    def binary_folders(self) -> list[Path]:
        """For objects and C libraries."""
        return [*self._folders("ObjectPath", "-Fo"), *self._folders("Libraries", "-Fl")]

    def options(self) -> list[str]:
        """For the compiler, as far as they differ from the builder's own."""
        settings = {element.tag: element.get("Value", "").lower() for element in self._compiler.iter()}
        options = self._mode(settings)
        options += [option for name, option in _ON_BY_DEFAULT.items() if settings.get(name) == "false"]
        options += [option for name, option in _OFF_BY_DEFAULT.items() if settings.get(name) == "true"]
        options += ["-Rintel"] if _value(self._compiler, "Parsing/Style") == "1" else []
        return [*options, *filter(_MEANINGFUL_OPTION.fullmatch, self._words())]

    def _mode(self, settings: dict[str, str]) -> list[str]:
        former = {"DelphiCompat": "delphi", "TPCompat": "tp"}
        mode = settings.get("SyntaxMode") or next(
            (former[name] for name in former if settings.get(name) == "true"), "objfpc"
        )
        if mode not in _MODES:
            raise self.error(f"Free Pascal 3.2.2 has no syntax mode '{mode}'")
        version = _value(self._compiler, "Version")
        is_old = version.isdecimal() and len(version) == 1 and int(version) < _FIRST_VERSION_WITH_ANSI_STRINGS
        has_ansi_strings = settings.get("UseAnsiStrings", str(not is_old).lower()) == "true"
        if mode == "objfpc" and has_ansi_strings:
            return []
        return ["-Sh-", f"-M{mode}", *(["-Sh"] if has_ansi_strings else [])]

    def requirements(self) -> list[Requirement]:
        items = [*self._own.iterfind("RequiredPackages/*"), *self._own.iterfind("RequiredPkgs/*")]
        pairs = ((_value(item, "PackageName"), _value(item, "DefaultFilename")) for item in items)
        return [Requirement(name, self._locate(file) if file else None) for name, file in pairs if name]


class ProjectFile(LazarusFile):
    """In its default build mode."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "ProjectOptions", "project")
        modes = [item for item in self._own.iterfind("BuildModes/*") if item.tag.startswith("Item")]
        marked = (item for item in modes if item.get("Default", "").lower() == "true")
        mode = next(marked, modes[0] if modes else Element("Item"))
        name = mode.get("Name", "Default")
        # The first mode's settings lie where they did before there were modes.
        has_own_settings = mode.find("CompilerOptions") is not None
        self._compiler = _child(mode if has_own_settings else self._root, "CompilerOptions")
        self._macros |= {"projpath": str(path.parent), "projdir": str(path.parent), "buildmode": name}
        for macro in (mode if has_own_settings else self._own).iterfind("MacroValues/*"):
            self._macros[macro.get("Name", "").lower()] = macro.get("Value", "")
        for item in self._own.iterfind("BuildModes/SharedMatrixOptions/*"):
            if name.lower() in item.get("Modes", "").lower().split(","):
                if item.get("Type") == "IDEMacro":
                    self._macros[item.get("MacroName", "").lower()] = item.get("Value", "")
                elif item.get("Type", "Custom") == "Custom":
                    self._custom.append(item.get("Value", ""))

    def main_file(self) -> Path:
        units = {str(index): unit for index, unit in enumerate(self._own.iterfind("Units/*"))}
        unit = units.get(_value(self._own, "General/MainUnit") or "0")
        if unit is None or not (name := _value(unit, "Filename")):
            raise self.error("it names no main file")
        if not os.path.isfile(path := self._locate(name)):
            raise self.error(f"its main file {path} does not exist")
        return path


class PackageFile(LazarusFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "Package", "package")
        self._macros["pkgdir"] = str(path.parent)

    def usage_options(self) -> list[str]:
        """What it adds to the options of those that require it."""
        words = self._expand(_value(self._own, "UsageOptions/CustomOptions")).split()
        return list(filter(_MEANINGFUL_OPTION.fullmatch, words))


def _child(parent: Element, path: str) -> Element:
    found = parent.find(path)
    return Element("absent") if found is None else found


def _value(parent: Element, path: str) -> str:
    return _child(parent, path).get("Value", "").strip()
