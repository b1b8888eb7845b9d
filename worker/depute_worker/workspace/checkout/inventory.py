"""Knowing, without reading them, that none of a folder's files has been touched.

Every write, rename, link or `chmod` sets a file's change time, and no program can set it back.
"""

import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from depute_worker.workspace.disk import statuses
from depute_worker.workspace.paths import among, with_parents

#: By path: a file's change time, or for a folder a negative number made of its inode and permissions.
Inventory = dict[str, int]


def is_folder(mark: int) -> bool:
    return mark < 0


def _mark(status: os.stat_result) -> int:
    if stat.S_ISDIR(status.st_mode):
        return -(status.st_ino << 16 | status.st_mode)
    return status.st_ctime_ns


def take_inventory(
    top: Path, prefix: str = "", shut: tuple[str, ...] = (), known: Inventory | None = None
) -> Inventory:
    """All that is below `top`, with `prefix` in front of each path. No symlink below it is followed.

    A folder whose path ends in one of `shut` is not entered.

    Files keep their `known` marks in each folder in which none has been made, replaced or removed since.
    That finds every path, but misses an edit in place, which the next full inventory shows.
    """
    found: Inventory = {}
    known = known or {}
    known_ns = max(known.values(), default=0)
    folders = [(str(top), prefix)]
    for folder, start in folders:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)  # Spares a look-up of the whole path.
            try:
                settled = known if os.fstat(descriptor).st_ctime_ns < known_ns else {}
                for name in os.listdir(descriptor):
                    path = start + name
                    if (mark := settled.get(path, 0)) <= 0:
                        try:
                            mark = _mark(os.lstat(name, dir_fd=descriptor))
                        except FileNotFoundError:
                            continue
                        if mark < 0 and not path.endswith(shut):
                            folders.append((f"{folder}/{name}", f"{path}/"))
                    found[path] = mark
            finally:
                os.close(descriptor)
    return found


def marks_of(top: Path, paths: Iterable[str]) -> Inventory:
    return {path: _mark(status) for path, status in statuses(top, paths)}


def note(inventory: Inventory, top: Path, paths: Iterable[str]) -> None:
    """Bring the inventory up to date for these paths and the folders above them."""
    places = with_parents(paths)
    for path in places:
        inventory.pop(path, None)
    inventory.update(marks_of(top, places))


def differences(old: Inventory, new: Inventory) -> set[str]:
    """What was added, changed or removed. All that lies in a replaced folder counts as changed."""
    changed = {path for path, mark in new.items() if old.get(path) != mark} | (old.keys() - new.keys())
    replaced = {path for path in changed if is_folder(old.get(path, 0)) and path in new}
    return changed | among([*old, *new], replaced) if replaced else changed


def outwait_clock_tick(inventory: Inventory, probe: Path) -> None:
    """File times move in ticks, and a change in the same tick as the last one would not show."""
    newest = max(inventory.values(), default=0)
    deadline = time.monotonic() + 2  # The coarsest tick, and all that a clock which was set back may cost.
    probe.touch()
    while probe.stat().st_ctime_ns <= newest and time.monotonic() < deadline:
        time.sleep(0.001)
        probe.touch()
