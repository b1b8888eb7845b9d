"""Finding some files in a patch, so that a reader need not load the rest."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

_FILE_START = re.compile(rb"\ndiff --git ")
_RENAMED_TO = re.compile(rb"\nrename to (.*)")


def new_name(part: bytes) -> str:
    if renamed := _RENAMED_TO.search(part):
        name = renamed[1]
    else:  # Names can hold spaces, but the two in this line are alike.
        names = part.partition(b"\n")[0].removeprefix(b"diff --git ")
        name = names[len(names) // 2 + 1 :].replace(b"b/", b"", 1)
    if name.startswith(b'"'):  # Git quotes as C does.
        name = name[1:-1].decode("unicode_escape").encode("latin-1")
    return name.decode(errors="backslashreplace")


def split_patch(patch: bytes) -> list[bytes]:
    """A part for each file, or two for one that became a link."""
    cuts = [0, *(found.start() + 1 for found in _FILE_START.finditer(patch)), len(patch)]
    return [patch[start:end] for start, end in pairwise(cuts) if start < end]


def parts_for(paths: Iterable[str], patch: bytes) -> list[bytes]:
    """`paths` are those of the changes that are `in_patch`."""
    parts: dict[str, list[bytes]] = defaultdict(list)
    for part in split_patch(patch):
        parts[new_name(part)].append(part)
    # A patch names files from the top of the repository, of which the workspace may be one folder.
    # So a path means the shortest name that ends with it.
    by_ending: dict[str, list[bytes]] = {}
    for name in sorted(parts, key=len):
        steps = name.split("/")
        for start in range(len(steps)):
            by_ending.setdefault("/".join(steps[start:]), parts[name])
    return [part for path in paths for part in by_ending.get(path, ())]
