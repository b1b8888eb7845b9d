"""Following what a job moved or deleted and no snapshot holds: ignored files, and nested repositories."""

import ctypes
import os
import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from depute_worker.workspace.disk import read_json, statuses, write_json
from depute_worker.workspace.git.objects import Objects
from depute_worker.workspace.paths import folders_above, with_parents
from depute_worker.workspace.snapshot.listing import paths_in

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
#: Of Linux's `struct statx`, the mask of known fields and the birth time.
_STATX = struct.Struct("=I76xqI164x")


def inodes_of(workspace: Path, paths: Iterable[str]) -> dict[str, list[int]]:
    """The inode number and change time of each path that is there."""
    return {path: [status.st_ino, status.st_ctime_ns] for path, status in statuses(workspace, paths)}


def displaced(workspace: Path, inodes: Mapping[str, Sequence[int]], suspects: Collection[str]) -> set[str]:
    """Those of the suspects whose place is now empty, or holds another inode."""
    now = inodes_of(workspace, suspects)
    return {path for path in suspects if path not in now or now[path][0] != inodes[path][0]}


def new_places(workspace: Path, lost: Iterable[Sequence[int]], paths: Iterable[str]) -> set[str]:
    """Where, among these paths and the folders above them, the lost inodes have turned up."""
    seen_ns = {facts[0]: facts[1] for facts in lost}
    if not seen_ns:
        return set()
    return {
        path
        for path, (inode, _) in inodes_of(workspace, with_parents(paths)).items()
        # File systems give a deleted file's number to the next new one.
        if inode in seen_ns and born_ns(workspace / path) <= seen_ns[inode]
    }


def nested_repositories(
    objects: Objects, workspace: Path, base: str, drifted: Iterable[str], entered: Iterable[str]
) -> list[str]:
    """The folders that have a `.git`. Those of the base are searched only when the base changes."""
    cache = objects.folder / "repositories.json"
    known_base, found = read_json(cache) or (None, [])
    if known_base != base:
        found = repositories_among(workspace, paths_in(objects, base, "folders"))
        write_json(cache, [base, found])
    return repositories_among(workspace, {*found, *folders_above(drifted), *entered})


def repositories_among(workspace: Path, folders: Iterable[str]) -> list[str]:
    return sorted(folder for folder in folders if os.path.lexists(f"{workspace}/{folder}/.git"))


def born_ns(path: Path) -> int:
    """Zero where it is not known: taking a new file for the user's is the mistake that loses nothing."""
    if statx := getattr(ctypes.CDLL(None), "statx", None):
        answer = ctypes.create_string_buffer(_STATX.size)
        failed = statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer)
        known, seconds, nanoseconds = _STATX.unpack(answer.raw)
        return int(seconds * 10**9 + nanoseconds) if not failed and known & _STATX_BTIME else 0
    # A float is only good to a microsecond, so err towards older.
    return max(0, int(getattr(os.lstat(path), "st_birthtime", 0) * 10**9) - 1000)
