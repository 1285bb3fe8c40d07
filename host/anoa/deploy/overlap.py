"""Whether a new version may run beside the old ones: not if they could write the same files.

What a running guest writes is read from its QEMU process, and not asked of the supervisor. That works with the
supervisors of every release, and covers the guests that are still draining.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..settings import Settings
from .control import Message

_SHARE = re.compile(r"local,id=\w+,path=((?:[^,]|,,)*)(.*)", re.DOTALL)


def hazard(settings: Settings, status: Message) -> str | None:
    """Why a version with these settings must not run beside the deployment that has this status."""
    wanted = [Path(volume.host) for volume in settings.volumes if not volume.read_only]
    if not wanted:
        return None
    guests = _children(status["supervisor"])
    # The old version may be restarted at any moment, with folders that cannot be seen now.
    if status["pid"] not in guests:
        return f"the old version may write {wanted[0]} too"
    written = [place for pid in guests for place in _written_by(pid)]
    for place in wanted:
        if any(_contains(place, other) or _contains(other, place) for other in written):
            return f"both versions can write {place}"
    return None


def _contains(outer: Path, inner: Path) -> bool:
    """Compares files and not their names, since links and mounts give one file many."""
    inner = Path(os.path.realpath(inner))
    return any(_is_same(outer, ancestor) for ancestor in (inner, *inner.parents))


def _is_same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return False


def _children(parent: int) -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            state, parent_pid = Path(f"/proc/{name}/stat").read_bytes().rpartition(b") ")[2].split()[:2]
            if int(parent_pid) == parent and state != b"Z":
                found.append(int(name))
    return found


def _written_by(pid: int) -> list[Path]:
    """Nothing, if the process has ended or is no QEMU."""
    try:
        shares = dict(_shares(os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")))
        descriptors = list(Path(f"/proc/{pid}/fd").iterdir())
    except OSError:
        return []
    writable = [folder for folder, is_writable in shares.items() if is_writable]
    if not writable:
        return []
    # QEMU holds each share open, so these find one whose path has come to lead elsewhere since.
    held = [link for link in descriptors if os.path.isdir(link)]
    return writable + [link for link in held if not any(_contains(folder, link) for folder in shares)]


def _shares(command: list[str]) -> Iterator[tuple[Path, bool]]:
    """Each folder and whether it is writable. The writable come last, for a folder that is shared both ways."""
    found = [share for word in command if (share := _SHARE.fullmatch(word))]
    for is_writable, path in sorted((",readonly=on" not in share[2], share[1]) for share in found):
        yield Path(path.replace(",,", ",")), is_writable
