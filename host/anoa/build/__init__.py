"""Builds an image: compiles the program, adds the parts of the kernel that it needs, and links them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .. import tools
from ..paths import cache_folder, pascal_code
from . import compiler, elf, linker, selection, spelling
from .linker import Origin
from .selection import GENERATED_UNIT, Evidence
from .workspace import Library, Workspace

_LINKED = "linked.elf"
_PROFILER = "kernel.sched.profiler"
_VSOCK = "drivers.virtio.vsock"
_USES_CLAUSE = re.compile(r"\buses\b([^;]*);", re.IGNORECASE)


class Program(NamedTuple):
    """What to build."""

    source: Path
    include_folders: tuple[Path, ...] = ()
    embeds: tuple[str, ...] = ()  # FOLDER:GUEST
    debug: bool = False
    profile: bool = False
    vsock: bool = False


class Image(NamedTuple):
    name: str
    path: Path  # stripped: this is what boots
    symbols: Path  # the same with symbols and DWARF
    sources: tuple[Path, ...] = ()  # the user's files that went into it
    has_network: bool = False
    serves_http: bool = False


def build(program: Program) -> Image:
    flags = [*compiler.DEBUG_INFORMATION, *(["-O1", *compiler.CHECKS] if program.debug else ["-O2"])]
    name = program.source.stem
    with cache_folder(name, program) as folder:
        library = Library(flags)
        workspace = Workspace(folder / "units", library, [program.source.parent, *program.include_folders])
        job = _Build(program, library, workspace, flags)
        try:
            units = job.link_what_is_needed()
        except compiler.CompileError as error:
            workspace.note_sources(error.sources)
            workspace.save()
            raise compiler.CompileError(str(error), [*workspace.sources, *job.embedded_paths]) from None
        workspace.share_library()
        workspace.save()
        has_network = "kernel.net.percore.init" in units
        sources = (*workspace.sources, *job.embedded_paths)
        serves_http = not units.isdisjoint(("anoa.http", "fphttpserver"))
        image = Image(name, folder / f"{name}.elf", folder / f"{name}.debug", sources, has_network, serves_http)
        # Renaming leaves the earlier files intact for a guest that still runs them.
        tools.check("objcopy", "--strip-all", _LINKED, "stripped.elf", folder=workspace.folder)
        (workspace.folder / _LINKED).replace(image.symbols)
        (workspace.folder / "stripped.elf").replace(image.path)
        return image


def _object_of(assembly: Path) -> Path:
    return Path(f"arch-{assembly.stem}.o")


class _Build:
    def __init__(self, program: Program, library: Library, workspace: Workspace, flags: Sequence[str]) -> None:
        self._program = program
        self._library = library
        self._workspace = workspace
        self._folder = workspace.folder
        self._rules = selection.read_rules(library.sources)
        self._flags = [
            *flags,
            *compiler.search_paths([*program.include_folders, *library.folders, Path(spelling.ALIASES)]),
            # For a unit that is found by its alias, include files are not sought beside the original.
            f"-Fi{program.source.parent}",
            *(["-B"] if workspace.has_foreign_units else []),
            f"-Fa{GENERATED_UNIT}",
        ]
        self._assembled = self._assemble_architecture()
        self.embedded_paths: list[Path] = []
        if program.embeds:
            self._embed_folders()

    def link_what_is_needed(self) -> set[str]:
        """Link the least choice of optional units that satisfies all rules, and return the names of all units."""
        workspace = self._workspace
        # The last choice is still needed in full unless the program has dropped something since.
        evidence, needs = self._grow(workspace.chosen)
        if not workspace.needs <= needs:
            evidence, needs = self._grow(set())
        workspace.needs = needs
        return set(evidence.units)

    def _grow(self, start: set[str]) -> tuple[Evidence, set[str]]:
        start = start | ({_PROFILER} if self._program.profile else set())
        start = start | ({_VSOCK} if self._program.vsock else set())
        chosen = start | selection.further_units(self._rules, start, Evidence())
        while True:
            objects = self._compile(chosen)
            units = {path.stem.lower() for path in (*objects, *self._assembled)}
            evidence = Evidence(units, {symbol.name for symbol in self._own_symbols(objects) if not symbol.is_defined})
            if not (further := selection.further_units(self._rules, chosen, evidence)):
                symbols = self._link(objects)
                evidence = evidence._replace(symbols={symbol.name for symbol in symbols})
                if not (further := selection.further_units(self._rules, chosen, evidence)):
                    self._workspace.chosen = chosen
                    routines = {symbol.name for symbol in symbols if symbol.is_routine}
                    return evidence, {*routines, *evidence.references, *self._units_named_by_user()}
            chosen |= further

    def _compile(self, chosen: set[str]) -> list[Path]:
        generated = self._folder / f"{GENERATED_UNIT.lower()}.pas"
        text = selection.generated_source(chosen)
        if not generated.exists() or generated.read_text() != text:
            generated.with_suffix(".ppu").unlink(missing_ok=True)
            generated.write_text(text)
        compiled = compiler.compile_objects(self._program.source, self._folder, self._flags)
        self._workspace.note_sources(compiled.sources)
        return compiled.objects

    def _own_symbols(self, objects: Sequence[Path]) -> list[elf.Symbol]:
        """What the user's own objects define, or take from others."""
        anoa = {*self._library.units, GENERATED_UNIT.lower()}
        own = (self._folder / path for path in objects if not path.is_absolute() and path.stem not in anoa)
        return [symbol for path in own for symbol in elf.symbols(path.read_bytes())]

    def _units_named_by_user(self) -> set[str]:
        sources = (source for source in self._workspace.sources if source.exists())
        clauses = (clause for source in sources for clause in _USES_CLAUSE.findall(pascal_code(source)))
        return {f"uses {unit.strip().lower()}" for clause in clauses for unit in clause.split(",")}

    def _assemble_architecture(self) -> list[Path]:
        objects = {source: _object_of(source) for source in self._library.sources if source.suffix == ".s"}
        for source, path in objects.items():
            if not (self._folder / path).exists():
                self._assemble(source)
        return list(objects.values())

    def _embed_folders(self) -> None:
        from . import embed

        embeds = [embed.Embed.parse(text) for text in self._program.embeds]
        self.embedded_paths = embed.embedded_paths(embeds)
        table = embed.write_embedded(embeds, self._folder)
        self._assemble(table)
        self._assembled.append(_object_of(table))

    def _assemble(self, source: Path) -> None:
        tools.check("as", "--64", "-g", "-I", source.parent, "-o", _object_of(source), source, folder=self._folder)

    def _unit_bounds(self, objects: Sequence[Path]) -> list[str]:
        """Keep the empty sections that mark where each unit's code lies. Without them gdb overlooks methods."""
        if not self._program.debug:
            return []
        names = (symbol.name for symbol in self._own_symbols(objects))
        return [name for name in names if name.startswith(("DEBUGSTART_$", "DEBUGEND_$"))]

    def _origins(self, objects: Sequence[Path]) -> dict[Path, Origin]:
        start_up = objects[0]  # si_prc.o, which lies beside the system unit
        anoa = {Path(f"{unit}.o"): origin for unit, origin in self._library.origins.items()}
        known = {
            **anoa,
            Path(f"{GENERATED_UNIT.lower()}.o"): Origin.GLUE,
            start_up.with_name("system.o"): Origin.SYSTEM,
        }
        stock = start_up.parent.parent
        return {
            **dict.fromkeys(self._assembled, Origin.KERNEL),
            **{path: known.get(path, Origin.STOCK if stock in path.parents else Origin.PROGRAM) for path in objects},
        }

    def _link(self, objects: Sequence[Path]) -> list[elf.Symbol]:
        try:
            linker.link(self._origins(objects), _LINKED, self._folder, self._unit_bounds(objects))
        except linker.LinkError as error:
            raise compiler.CompileError(f"{self._program.source.name} does not link\n{error}", ()) from None
        return elf.symbols((self._folder / _LINKED).read_bytes())
