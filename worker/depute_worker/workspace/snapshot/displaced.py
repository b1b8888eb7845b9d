"""Following ignored files that a job moved or deleted. Only their inodes are known, never their content."""

import ctypes
import os
import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from depute_worker.workspace.disk import statuses
from depute_worker.workspace.paths import with_parents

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
        if inode in seen_ns and _born_ns(workspace / path) <= seen_ns[inode]
    }


def _born_ns(path: Path) -> int:
    """Zero where it is not known: taking a new file for the user's is the mistake that loses nothing."""
    if statx := getattr(ctypes.CDLL(None), "statx", None):
        answer = ctypes.create_string_buffer(_STATX.size)
        failed = statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer)
        known, seconds, nanoseconds = _STATX.unpack(answer.raw)
        return int(seconds * 10**9 + nanoseconds) if not failed and known & _STATX_BTIME else 0
    # A float is only good to a microsecond, so err towards older.
    return int(getattr(os.lstat(path), "st_birthtime", 0) * 10**9) - 1000
