"""Packs libraries and the folders of --embed into the image: the table that Kernel.Fs.Embedded reads."""

import itertools
import os
import posixpath
import stat
import struct
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..errors import BuilderError
from ..paths import digest
from . import elf

MAX_BYTES = 1 << 30
MAX_ENTRIES = 1_000_000
MAX_LIBRARY_BYTES = 900 << 20
_PAGE_SIZE = 4096
_ROW = struct.Struct("<5Q")
# A file that is written again within a tick of the file system's clock keeps its times. FAT's tick is the longest.
_TICK_NS = 2_000_000_000


class Embed(NamedTuple):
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


class Entry(NamedTuple):
    path: PurePosixPath
    mode: int
    content: bytes | Path = b""

    def read(self) -> bytes:
        return self.content.read_bytes() if isinstance(self.content, Path) else self.content

    def version(self) -> object:
        """Changes when the entry does, and is known without reading a file unless that is new."""
        if not isinstance(self.content, Path):
            return self
        status = self.content.stat()
        is_new = status.st_ctime_ns > time.time_ns() - _TICK_NS
        return self, status.st_ino, status.st_size, status.st_ctime_ns, is_new and digest(self.read())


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
            yield Entry(target, stat.S_IFREG | (0o755 if status.st_mode & stat.S_IXUSR else 0o644), path)


def unpack(image: bytes, table: int) -> Iterator[tuple[int, Entry]]:
    """The entries of an image's table, which lies at that address, each after the address of its content."""
    to_offset = elf.offset_of(table, image) - table
    for row in itertools.count(table + to_offset, _ROW.size):
        if not any(image[row : row + 8]):
            return
        name, kind, permissions, address, size = _ROW.unpack_from(image, row)
        path = PurePosixPath(os.fsdecode(image[name + to_offset : address + to_offset - 1]))
        yield address, Entry(path, kind << 12 | permissions, image[address + to_offset : address + to_offset + size])


def embedded_paths(embeds: Iterable[Embed]) -> list[Path]:
    """What to watch: a new or removed file changes its folder."""
    try:
        return [path for embed in embeds for path in embed.walk()]
    except OSError as error:
        raise unreadable(error) from error


def unreadable(error: OSError) -> BuilderError:
    return BuilderError(f"--embed: {error.filename}: {error.strerror}")


def library_entries(files: Mapping[PurePosixPath, Path], links: Mapping[PurePosixPath, PurePosixPath]) -> list[Entry]:
    if sum(path.stat().st_size for path in files.values()) > MAX_LIBRARY_BYTES:
        largest = max(files.values(), key=os.path.getsize)
        raise BuilderError(f"the libraries take more than {MAX_LIBRARY_BYTES >> 20} MiB; the largest is {largest}")
    return [
        *(Entry(place, stat.S_IFREG | 0o755, path) for place, path in sorted(files.items())),
        *(Entry(place, stat.S_IFLNK | 0o777, os.fsencode(target)) for place, target in sorted(links.items())),
    ]


def pack(entries: Sequence[Entry], source: Path, assemble: Callable[[Path], object]) -> None:
    """Write the table's source and assemble it, unless the last build did so for the same entries."""
    record = source.with_suffix(".version")
    try:
        version = digest([entry.version() for entry in entries])
        if record.exists() and record.read_text() == version:
            return
        record.unlink(missing_ok=True)
        _write_table(entries, source)
    except OSError as error:
        raise unreadable(error) from error
    assemble(source)
    record.write_text(version)


def _write_table(entries: Iterable[Entry], source: Path) -> None:
    blob_path = source.absolute().with_suffix(".bin")
    rows = []
    alignment = 1
    with blob_path.open("wb") as blob:
        for entry in entries:
            name, data = os.fsencode(entry.path) + b"\0", entry.read()
            # With pages to itself, a library can be mapped where it lies.
            unit = _PAGE_SIZE if data.startswith(b"\x7fELF") else 1
            alignment = max(alignment, unit)
            blob.write(bytes(-(blob.tell() + len(name)) % unit))
            start = blob.tell()
            kind, permissions = stat.S_IFMT(entry.mode) >> 12, stat.S_IMODE(entry.mode)
            rows.append(f".quad blob+{start}, {kind}, {permissions}, blob+{start + len(name)}, {len(data)}")
            blob.writelines((name, data, bytes(-len(data) % unit)))
    escaped_path = "".join(f"\\{byte:03o}" for byte in os.fsencode(blob_path))
    lines = [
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
    source.write_text("\n".join(lines) + "\n")
