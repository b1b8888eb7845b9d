"""Patterns in the syntax of `.gitignore`."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase


def seen_from(subfolder: Sequence[str], line: str) -> list[str]:
    """Restate one line of an ignore file for a subfolder."""
    if not line.strip() or line.startswith("#"):
        return []
    negation = "!" if line.startswith("!") else ""
    pattern = line.removeprefix("!")
    if not subfolder or "/" not in pattern.rstrip(" ").removesuffix("/"):
        return [line]
    return [
        f"{negation}/{rest}" for rest in _remainders(pattern.removeprefix("/").split("/"), subfolder) if rest
    ]


def _remainders(segments: Sequence[str], folders: Sequence[str]) -> Iterator[str]:
    """What may be left of an anchored pattern once it has matched these folders."""
    if not folders:
        yield "/".join(segments)
    elif segments and segments[0] == "**":
        yield from _remainders(segments, folders[1:])
        yield from _remainders(segments[1:], folders)
    elif segments and fnmatchcase(folders[0], re.sub(r"\\(.)", r"[\1]", segments[0].replace("[^", "[!"))):
        yield from _remainders(segments[1:], folders[1:])
