"""The `anoa` command. Each action imports its own modules, because start-up time counts in every redeployment."""

import argparse
import signal
import sys

from . import __version__, tools
from .build import Image, build
from .errors import BuilderError, say
from .options import HELP, UsageError, parse, program_of, settings_of


def main() -> int:
    try:
        return _act(parse(sys.argv[1:]))
    except BuilderError as error:
        say(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _act(options: argparse.Namespace) -> int:
    if options.help or options.version:
        print(HELP.rstrip() if options.help else f"anoa {__version__}")
        return 0
    if options.setup:
        tools.install_missing([*tools.BUILD_TOOLS, *tools.RUN_TOOLS])
    if not options.program:
        if options.setup:
            return 0
        raise UsageError("name a program, as in: anoa -r HelloWorld (see --help)")
    settings = settings_of(options)
    image = _build(options)
    if options.run:
        from .foreground import Foreground

        return Foreground(image, settings).run()
    print(options.output or image.path)
    return 0


def _build(options: argparse.Namespace) -> Image:
    image = build(program_of(options))
    if options.output:
        options.output.write_bytes(image.path.read_bytes())
    return image
