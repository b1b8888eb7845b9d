"""Finding one file in a patch, so that a browser need not load the rest."""

import re
from collections import defaultdict

_FILE_START = re.compile(rb"\n(?=diff --git )")
_RENAMED_TO = re.compile(rb"\nrename to (.*)")


def _new_name(part: bytes) -> str:
    if renamed := _RENAMED_TO.search(part):
        name = renamed[1]
    else:  # Names can hold spaces, but the two in this line are alike.
        names = part.partition(b"\n")[0].removeprefix(b"diff --git ")
        name = names[len(names) // 2 + 1 :].replace(b"b/", b"", 1)
    if name.startswith(b'"'):  # Git quotes as C does.
        name = name[1:-1].decode("unicode_escape").encode("latin-1")
    return name.decode(errors="backslashreplace")


def part_for(path: str, patch: bytes) -> bytes:
    parts: dict[str, bytes] = defaultdict(bytes)
    for part in _FILE_START.split(patch.removesuffix(b"\n")):
        if f"/{(name := _new_name(part))}".endswith(f"/{path}"):
            parts[name] += part + b"\n"  # A file that became a link has two parts.
    # A patch names files from the top of the repository, of which the workspace may be one folder.
    return parts[min(parts, key=len)] if parts else b""
