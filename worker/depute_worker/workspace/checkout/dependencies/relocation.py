"""Turning paths that lead into one folder towards another: in text, in scripts and in symlinks."""

import mmap
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

_ABSOLUTE_PATH = re.compile(r"(?<![\w.])/[^:\n\"']+")
#: Linux before 5.1 cuts a longer `#!` line short.
_LONGEST_SHEBANG = 127


class Relocation:
    def __init__(self, moves: Mapping[str, str]) -> None:
        """`moves` maps old folders to new. The longest match wins, so a folder mapped to itself stays."""
        self.moves = dict(moves)
        self._spelled = {quote(os.fsencode(old)): quote(os.fsencode(new)) for old, new in moves.items()}
        self._spelled |= moves
        self._needles = list(map(os.fsencode, self._spelled))
        spellings = "|".join(map(re.escape, sorted(self._spelled, key=len, reverse=True))) or "(?!)"
        # A flag such as `-I` may stand right in front of a path.
        self._pattern = re.compile(rf"(?:(?<![\w.-])|(?<=-[A-Z]))(?:{spellings})(?![\w.+@~-])")

    def text(self, text: str) -> str:
        def turned(match: re.Match[str]) -> str:
            if text.endswith("file://", 0, match.start()) and match[0] in self.moves:
                return quote(os.fsencode(self.moves[match[0]]))
            return self._spelled[match[0]]

        return self._pattern.sub(turned, text)

    def names_any(self, data: bytes | mmap.mmap) -> bool:
        return any(data.find(old) >= 0 for old in self._needles)

    def file(self, data: bytes) -> bytes:
        """A text file's new content. A binary file cannot take a path of another length, and stays."""
        if not self.names_any(data) or b"\0" in data:
            return data
        before = os.fsdecode(data)
        after = self.text(before)
        for new in self.moves.values():
            if after != before:
                after = _still_runnable(after, new)
        return os.fsencode(after)

    def link(self, target: str) -> str:
        if not os.path.isabs(target):
            return target
        turned = self.text(target)
        if turned != target:
            return turned
        real = os.path.join(os.path.realpath(os.path.dirname(target)), os.path.basename(target))
        return target if self.text(real) == real else self.text(real)


def _still_runnable(script: str, folder: str) -> str:
    """A path that needed no quotes may need them now, as under macOS's "Application Support"."""
    first, _, rest = script.partition("\n")
    if first.startswith(f"#!{folder}/") and (" " in folder or len(os.fsencode(first)) > _LONGEST_SHEBANG):
        inner, _, options = first.removeprefix(f"#!{folder}").partition(" ")
        if "python" in inner:  # To Python, the lines that the shell runs are a string.
            return f"#!/bin/sh\n'''exec' {shlex.quote(folder + inner)} {options} \"$0\" \"$@\"\n' '''\n{rest}"
    if shlex.quote(folder) == folder:
        return script
    bare = rf"(?<=VIRTUAL_ENV[= ]){re.escape(folder)}(?=/)"
    return re.sub(bare, lambda match: shlex.quote(match[0]), script)


def spellings_of(folder: Path, texts: Iterable[str]) -> set[str]:
    """The folder's own path, and the paths through symlinks by which these texts name it."""
    found = {str(folder)}
    for path in {path for text in texts for path in _ABSOLUTE_PATH.findall(text)}:
        real = os.path.realpath(path)
        if real != path and Path(real).is_relative_to(folder):
            places = (Path(path), *Path(path).parents)
            found.update(str(place) for place in places if os.path.realpath(place) == str(folder))
    return found
