"""HelloWorld at a published port, started by the builder as a user would start it."""

import dataclasses
import os
from pathlib import Path

from bench.network import LOOPBACK
from bench.processes import Process
from bench.servers import BOOT_TIMEOUT, Greeting, Server, System, serve
from bench.shell import BUILDER, Word, run

PUBLISHED = Greeting(8080)
DEPLOYMENT = f"bench-{os.getpid()}"


class Published(System):
    """In the foreground."""

    def __init__(self, name: str, *flags: str) -> None:
        self.name = name
        self._flags = flags

    def build(self) -> None:
        run(*BUILDER, "--setup", *self._flags, "HelloWorld")

    def start(self) -> Server:
        return _serve_builder("-r", *self._flags, "HelloWorld")


class Watched(System):
    """Deployed, and redeployed whenever the source is saved."""

    greeting = PUBLISHED

    def __init__(self, name: str, source: Path, original: Path) -> None:
        self.name = name
        self._source = source
        self._original = original

    def build(self) -> None:
        self.edit("Hello World")
        run(*BUILDER, "--setup", self._source)

    def edit(self, answer: str) -> None:
        self._source.parent.mkdir(exist_ok=True)
        self._source.write_text(self._original.read_text().replace("Hello World", answer))

    def start(self) -> Server:
        return self.watch()

    def watch(self, *flags: str, timeout: float = BOOT_TIMEOUT) -> Server:
        self.edit("Hello World")
        return _serve_builder("-w", "--name", DEPLOYMENT, *flags, self._source, greeting=self.greeting, timeout=timeout)


def _serve_builder(*arguments: Word, greeting: Greeting = PUBLISHED, timeout: float = BOOT_TIMEOUT) -> Server:
    process = Process([*BUILDER, *arguments])

    def stop() -> None:
        process.interrupt(timeout=30)
        process.stop()

    return dataclasses.replace(serve(process, LOOPBACK, greeting, timeout), stop=stop)
