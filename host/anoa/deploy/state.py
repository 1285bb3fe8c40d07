"""Where a deployment keeps its files: a folder that only its user can enter."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from ..errors import BuilderError, say
from ..paths import find_program

_LAYOUT = "deployments-v1"
_DEFAULT_PLACE = ".local/state"
_LONGEST_NAME = 64


def _root() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / _DEFAULT_PLACE).absolute() / "anoa" / _LAYOUT


def sync(path: Path) -> None:
    """Wait until a file's content or a folder's names are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_durably(path: Path, content: bytes) -> None:
    """After a power cut the file is whole, in its old or its new form. Only its owner can read it."""
    draft = path.with_name(f"{path.name}.draft")
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
    sync(draft)
    draft.replace(path)
    sync(path.parent)


def _check_owner(folder: Path) -> None:
    if folder.stat().st_uid != os.geteuid():
        raise BuilderError(f"{folder} belongs to another user; set XDG_STATE_HOME to a folder of your own")


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.control = folder / "control"
        self.handover = folder / "handover"
        self.log = folder / "log"
        self.relay = folder / "relay"
        self.versions = folder / "versions"
        self._name = folder / "name"

    @property
    def name(self) -> str:
        return os.fsdecode(self._name.read_bytes())

    @property
    def is_in_default_place(self) -> bool:
        return self.folder.parents[2] == Path.home() / _DEFAULT_PLACE

    @classmethod
    def _of(cls, name: str) -> "Home":
        """Letter case does not tell names apart, as in Pascal."""
        return cls(_root() / quote(os.fsencode(name.lower()), safe="").replace(".", "%2E"))

    @classmethod
    def create(cls, name: str) -> "Home":
        if not 0 < len(os.fsencode(name)) <= _LONGEST_NAME or any(letter < " " for letter in name):
            raise BuilderError(f"a deployment's name has 1 to {_LONGEST_NAME} bytes and no control character")
        home = cls._of(name)
        for folder in (_root(), home.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _check_owner(folder)
            folder.chmod(0o700)
        if not home._name.exists():
            home._name.write_bytes(os.fsencode(name))
        return home

    @classmethod
    def all(cls) -> list["Home"]:
        if _root().exists():
            _check_owner(_root())
        return [cls(name.parent) for name in sorted(_root().glob("*/name"))]

    @classmethod
    def find(cls, name: str) -> "Home":
        """By the deployment's name, or by anything that names its program."""
        known = {home.folder: home for home in cls.all()}
        names = [name]
        with contextlib.suppress(BuilderError, OSError):
            from ..build.project import main_file

            names.append(main_file(find_program(name)).stem)
        for candidate in names:
            if home := known.get(cls._of(candidate).folder):
                return home
        others = f"; there are: {', '.join(home.name for home in known.values())}" if known else ""
        raise BuilderError(f"there is no deployment called '{name}'{others}")

    @contextlib.contextmanager
    def turn(self, quietly: bool = False) -> Iterator[None]:
        """Builders that change the deployment do so one after the other."""
        with open(self.folder / "turn", "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if not quietly:
                    say(f"waiting for another change to {self.name}")
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield
