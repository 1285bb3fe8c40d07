"""Brings the file of the time zone that TZ names into the image."""

import difflib
import os
import re
import zoneinfo
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from ..errors import BuilderError

GUEST_FOLDER = PurePosixPath("/usr/share/zoneinfo")

# The start of a rule as POSIX writes it. The guest reads the rest, and says if it cannot.
_RULE = re.compile(r"([A-Za-z]{3,}|<[\w+-]{3,}>)[+-]?\d[^/,]*(,.*)?")


def zone_embeds(environment: Mapping[str, str], taken: Iterable[str]) -> list[str]:
    """`taken` are the guest's paths that the user fills."""
    name = environment.get("TZ", "").removeprefix(":")
    place = GUEST_FOLDER / name
    is_own = "TZDIR" in environment or not place.is_relative_to(GUEST_FOLDER) or any(map(place.is_relative_to, taken))
    if not name or is_own:
        return []
    name = str(place.relative_to(GUEST_FOLDER))
    for path in (Path(folder, name) for folder in zoneinfo.TZPATH if ".." not in place.parts):
        if os.path.isfile(path) and path.read_bytes().startswith(b"TZif"):
            return [f"{path}:{place}"]
    if name == "UTC" or _RULE.fullmatch(name):
        return []
    raise BuilderError(f"TZ: there is no time zone '{name}'; {_advice(name)}")


def _advice(name: str) -> str:
    if not any(os.path.isfile(Path(folder, "Europe/Berlin")) for folder in zoneinfo.TZPATH):
        return "run: sudo apt-get install tzdata"
    zones = sorted(zoneinfo.available_timezones())
    known = {spelling.lower(): zone for zone in zones for spelling in (zone.rpartition("/")[2], zone)}
    guesses = difflib.get_close_matches(name.lower(), known, 1, 0.8)
    return f"did you mean {known[guesses[0]]}?" if guesses else f"the names are the paths below {GUEST_FOLDER}"
