"""--embed: packs folders into the image, as the table that kernel/fs/kernel.fs.embedded.pas reads."""

import hashlib
import os
import posixpath
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..errors import BuilderError

MAX_BYTES = 1 << 30
MAX_ENTRIES = 1_000_000
_PAGE_SIZE = 4096


@dataclass(frozen=True)
class Embed:
    source: Path
    target: PurePosixPath

    @classmethod
    def parse(cls, text: str) -> "Embed":
        source, separator, target = text.rpartition(":/")
        if not source or not separator:
            raise BuilderError(f"--embed {text}: expected FOLDER:GUEST with an absolute GUEST, such as public:/www")
        embed = cls(Path(os.path.realpath(source)), PurePosixPath(posixpath.normpath("/" + target.lstrip("/"))))
        if not os.path.exists(embed.source):
            raise BuilderError(f"--embed {text}: {source} does not exist")
        if not embed.source.is_dir() and not embed.target.name:
            raise BuilderError(f"--embed {text}: a file needs a name in the guest")
        return embed

    def walk(self) -> Iterator[Path]:
        """The source and all that is below it, in a fixed order, with parents first."""
        pending = [self.source]
        while pending:
            path = pending.pop()
            yield path
            if stat.S_ISDIR(path.lstat().st_mode):
                pending.extend(sorted(path.iterdir(), reverse=True))


@dataclass(frozen=True)
class Entry:
    path: PurePosixPath
    mode: int
    data: bytes = b""


def link_target(embed: Embed, link: Path) -> bytes:
    target = Path(os.path.realpath(link))
    if not target.is_relative_to(embed.source):
        raise BuilderError(f"--embed: the link {link} leads out of the folder, to {target}; embed that by itself")
    return os.fsencode(os.path.relpath(target, link.parent))


def entries_of(embeds: Iterable[Embed]) -> Iterator[Entry]:
    """Times, owners and most permissions are left out, so that the same files give the same image."""
    total = 0
    found = ((embed, path) for embed in embeds for path in embed.walk())
    for count, (embed, path) in enumerate(found):
        status = path.lstat()
        total += status.st_size if stat.S_ISREG(status.st_mode) else 0
        if total > MAX_BYTES or count >= MAX_ENTRIES:
            raise BuilderError(
                f"--embed: {embed.source} takes the image past 1 GiB or {MAX_ENTRIES:,} files; share it with -v"
            )
        target = embed.target / path.relative_to(embed.source)
        if stat.S_ISDIR(status.st_mode) and target.name:
            yield Entry(target, stat.S_IFDIR | 0o755)
        elif stat.S_ISLNK(status.st_mode):
            yield Entry(target, stat.S_IFLNK | 0o777, link_target(embed, path))
        elif stat.S_ISREG(status.st_mode):
            yield Entry(target, stat.S_IFREG | (0o755 if status.st_mode & stat.S_IXUSR else 0o644), path.read_bytes())


def embedded_paths(embeds: Iterable[Embed]) -> list[Path]:
    """What to watch: a new or removed file changes its folder."""
    try:
        return [path for embed in embeds for path in embed.walk()]
    except OSError as error:
        raise unreadable(error) from error


def unreadable(error: OSError) -> BuilderError:
    return BuilderError(f"--embed: {error.filename}: {error.strerror}")


def library_entries(files: Mapping[PurePosixPath, Path], links: Mapping[PurePosixPath, PurePosixPath]) -> list[Entry]:
    return [
        *(Entry(place, stat.S_IFREG | 0o755, path.read_bytes()) for place, path in sorted(files.items())),
        *(Entry(place, stat.S_IFLNK | 0o777, os.fsencode(target)) for place, target in sorted(links.items())),
    ]


def write_embedded(entries: Iterable[Entry], folder: Path) -> Path:
    """Write the assembler source of the table into the folder. Its text changes whenever a file does."""
    blob_path = folder.absolute() / "embedded.bin"
    digest = hashlib.sha256()
    rows = []
    alignment = 1
    try:
        with blob_path.open("wb") as blob:
            for entry in entries:
                name = os.fsencode(entry.path) + b"\0"
                # With pages to itself, a library can be mapped where it lies.
                unit = _PAGE_SIZE if entry.data.startswith(b"\x7fELF") else 1
                alignment = max(alignment, unit)
                blob.write(bytes(-(blob.tell() + len(name)) % unit))
                start = blob.tell()
                kind, permissions = stat.S_IFMT(entry.mode) >> 12, stat.S_IMODE(entry.mode)
                rows.append(f".quad blob+{start}, {kind}, {permissions}, blob+{start + len(name)}, {len(entry.data)}")
                for part in (name, entry.data, bytes(-len(entry.data) % unit)):
                    blob.write(part)
                    digest.update(part)
    except OSError as error:
        raise unreadable(error) from error
    escaped_path = "".join(f"\\{byte:03o}" for byte in os.fsencode(blob_path))
    lines = [
        f"# {digest.hexdigest()}",
        '.section .note.GNU-stack, "", @progbits',
        '.section .rodata.embedded, "a"',
        ".balign 8",
        ".globl anoa_embedded_files",
        "anoa_embedded_files:",
        *rows,
        ".quad 0",
        f".balign {alignment}",
        f'blob: .incbin "{escaped_path}"',
    ]
    source = folder / "embedded.s"
    source.write_text("\n".join(lines) + "\n")
    return source
