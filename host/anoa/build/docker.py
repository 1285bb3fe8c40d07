"""Runs the build tools in a container made from the Dockerfile, with Docker or podman."""

import contextlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..child import start_child
from ..errors import BuilderError, say
from ..paths import PACKAGE, ROOT, cache_root, digest
from ..tools import Toolchain


def _succeeds(*command: str) -> bool:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode == 0


def _engine_with_image(tag: str) -> str:
    installed = [engine for engine in ("docker", "podman") if shutil.which(engine)]
    if not installed:
        raise BuilderError("--docker needs Docker or podman; run: sudo apt-get install podman")
    for engine in installed:
        if _succeeds(engine, "image", "inspect", tag):
            return engine
    for engine in installed:
        if _succeeds(engine, "info"):
            say(f"building the toolchain's image with {engine}; this happens once")
            # Through the standard input, because the Docker snap sees neither our temporary folder nor every place
            # where Anoa may be installed.
            dockerfile = ROOT / "Dockerfile"
            command = [engine, "build", "--tag", tag, "-"]
            if subprocess.run(command, input=dockerfile.read_bytes(), stdout=2, check=False).returncode != 0:
                raise BuilderError(f"{engine} could not build {dockerfile}")
            return engine
    raise BuilderError(f"{installed[0]} does not answer; `{installed[0]} info` says why")


def _mount(folder: Path, *flags: str) -> list[str]:
    # The option is a line of comma-separated values, in which quotes are doubled.
    path = str(folder).replace('"', '""')
    return ["--mount", ",".join(["type=bind", f'"source={path}"', f'"target={path}"', *flags])]


class ContainerToolchain(Toolchain):
    """One shell in one container runs all commands. It ends with its input, and so with the builder.

    Folders have the same paths inside as outside, so that messages and debug information need no translation.
    """

    def __init__(self, source_folders: Iterable[Path]) -> None:
        self._tag = f"localhost/anoa-toolchain:{digest((ROOT / 'Dockerfile').read_bytes())}"
        self._engine = _engine_with_image(self._tag)
        cache_root().mkdir(parents=True, exist_ok=True)
        # The current folder brings along files that a program reaches by relative paths, unless it would hide /usr.
        current = [Path.cwd()] if len(Path.cwd().parts) > 2 and Path.cwd().parts[1] != "usr" else []
        folders = sorted({ROOT, PACKAGE, *current, *source_folders} - {cache_root()})
        command = [self._engine, "run", "--rm", "--interactive", "--network=none", "--security-opt=label=disable"]
        if not self._maps_root_to_user():
            command.append(f"--user={os.getuid()}:{os.getgid()}")
        command += [word for folder in folders for word in _mount(folder, "readonly")]
        command += [*_mount(cache_root()), self._tag, "sh"]
        self._shell = start_child(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def _maps_root_to_user(self) -> bool:
        """A rootless engine's root is the user, and any other account could not write the cache."""
        if self._engine == "podman":
            return True
        details = subprocess.run([self._engine, "info"], capture_output=True, check=False)
        return b"rootless" in details.stdout

    def identity(self) -> object:
        return self._tag

    def run(self, command: Sequence[str], folder: Path) -> tuple[int, bytes]:
        assert self._shell.stdin and self._shell.stdout
        line = f"cd {shlex.quote(str(folder))} && {shlex.join(command)} >tool.log 2>&1 </dev/null; echo $?\n"
        with contextlib.suppress(BrokenPipeError):
            self._shell.stdin.write(os.fsencode(line))
            self._shell.stdin.flush()
        code = self._shell.stdout.readline()
        if not code:
            raise BuilderError(f"{self._engine} could not run the toolchain's container")
        return int(code), (folder / "tool.log").read_bytes()
