"""Reads .env files: KEY=VALUE lines with comments, `export`, and values in single or double quotes."""

import codecs
import os
import re
from pathlib import Path

from ..errors import BuilderError

_BLANK = re.compile(r"(?:\s|#[^\n]*)*")
_ASSIGNMENT = re.compile(
    r"""(?:export[ \t]+)? (?P<key>[^\s=\#'"]+) [ \t]*
        (?: = (?: [ \t]* "(?P<double>(?:[^"\\]|\\.)*)" [ \t]*
                | [ \t]* '(?P<single>[^']*)' [ \t]*
                | (?![ \t]*["']) (?P<bare>[^\n]*) ) )?
        (?:\#[^\n]*)? (?:\n|\Z)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\", "$": "$"}


def _decoded(data: bytes) -> str:
    # PowerShell's `>` writes UTF-16.
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    # Decoded as the command line is, values reach the guest unchanged in any locale.
    return os.fsdecode(data.removeprefix(codecs.BOM_UTF8))


def read_env_file(path: Path) -> dict[str, str]:
    try:
        text = re.sub(r"\r\n?", "\n", _decoded(path.read_bytes()))
    except OSError as error:
        raise BuilderError(f"cannot read {path}: {error.strerror}") from None
    variables = {}
    position = 0
    while (blank := _BLANK.match(text, position)) and blank.end() < len(text):
        if not (found := _ASSIGNMENT.match(text, blank.end())):
            line = text.count("\n", 0, blank.end()) + 1
            raise BuilderError(f"{path}, line {line}: expected KEY=VALUE, with any quote closed at the value's end")
        if (value := _value(found)) is not None:
            variables[found["key"]] = value
        position = found.end()
    return variables


def _value(found: re.Match[str]) -> str | None:
    if found["double"] is not None:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), found["double"])
    if found["single"] is not None:
        return found["single"]
    if found["bare"] is not None:
        return re.split(r"[ \t]#", found["bare"], maxsplit=1)[0].strip(" \t")
    return os.environ.get(found["key"])
