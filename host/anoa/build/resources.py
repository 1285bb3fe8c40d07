"""Lets a program compile whose {$R *.res} names a file that is not there.

Lazarus writes that line into a project's main file, and makes the file, with an icon and a version, whenever it builds.
So few repositories hold it. The compiler seeks it only beside the main file, and the user's folder is not ours to
write. The main file is therefore compiled through a link, beside which lies a resource file with nothing in it.
"""

import os
import re
import shutil
import struct
from pathlib import Path

from . import spelling

_DIRECTIVE = re.compile(r"\{\$(?:R|RESOURCE)\s+'?([^}'\n\0]+?)'?\s*\}", re.IGNORECASE)
# Every .res file starts with an entry that has no data, and whose type and name are the number 0.
_EMPTY = struct.pack("<II4H16x", 0, 32, 0xFFFF, 0, 0xFFFF, 0)


def main_file(source: Path, unit_folder: Path) -> Path:
    """The path by which to compile the program."""
    written = {
        os.path.normpath(name.replace("\\", "/")) for name in _DIRECTIVE.findall(os.fsdecode(source.read_bytes()))
    }
    own = {source.stem + name[1:] for name in written if name.lower() == "*.res"}
    if all((source.parent / name).exists() for name in own):
        return source
    folder = unit_folder / spelling.ALIASES / "main"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    names = (Path(name.replace("*", source.stem)) for name in written)
    for entry in {source.name, *(name.parts[0] for name in names if name.parts)} - {"/", ".."}:
        if (found := spelling.locate(source.parent, entry)).exists():
            (folder / entry).symlink_to(found)
        elif entry in own:
            (folder / entry).write_bytes(_EMPTY)
    return folder / source.name
