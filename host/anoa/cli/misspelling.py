"""Names a misspelt flag, and the nearest right one.

This comes before argparse, which would blame the flag's value or the program's name, and read -output as -o utput.
"""

from collections.abc import Iterable, Mapping


def find_mistake(words: Iterable[str], flags: Mapping[str, bool]) -> str | None:
    """`flags` tells of each flag whether it takes a value."""
    for word in words:
        name = word.partition("=")[0]
        if name in flags:
            continue
        # Word processors and web pages turn -- into a dash.
        has_dash = word.startswith(("\N{EN DASH}", "\N{EM DASH}"))
        if has_dash or (word.startswith("-") and (f"-{name}" in flags or not _is_cluster(word, flags))):
            guess = _nearest(name.lstrip("-\N{EN DASH}\N{EM DASH}").lower(), flags)
            return f"there is no flag {name}{f'; did you mean {guess}?' if guess else ' (see --help)'}"
    return None


def _is_cluster(word: str, flags: Mapping[str, bool]) -> bool:
    """Whether it is made of short flags, as -rc2 is. A negative number or a phrase is a value, as for argparse."""
    if " " in word.partition("=")[0] or word[1:].isdigit():
        return True
    for letter in word[1:]:
        if f"-{letter}" not in flags:
            return False
        if flags[f"-{letter}"]:
            break
    return True


def _nearest(name: str, flags: Iterable[str]) -> str:
    import difflib

    known = {flag.lstrip("-"): flag for flag in flags}
    if name in known:
        return known[name]
    completions = [flag for bare, flag in known.items() if len(name) > 1 and bare.startswith(name)]
    return " or ".join(completions or [known[bare] for bare in difflib.get_close_matches(name, known, 1, 0.65)])
