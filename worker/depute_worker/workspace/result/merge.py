"""Working out, without writing anything, what a set of changes makes of the files as they are now."""

import stat
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from depute.errors import Conflict
from depute_worker.workspace.files import File, Files
from depute_worker.workspace.git.command import ANY_EXIT_CODE, Git
from depute_worker.workspace.git.objects import EXECUTABLE, SYMLINK
from depute_worker.workspace.paths import listing, parents


class Edit(NamedTuple):
    """A path before and after. `None` is no file."""

    before: File | None
    after: File | None

    def reversed(self) -> "Edit":
        return Edit(self.after, self.before)


class _Clash(Exception):
    """Both sides changed the same thing."""


def plan(files: Files, wanted: Mapping[str, Edit], action: str) -> dict[str, Edit]:
    """The edits that carry the wanted ones over to what is on disk, or `Conflict`."""
    edits = {}
    conflicts = set()
    for path, edit in wanted.items():
        current = files.read(path)
        try:
            merged = _merge(current, edit)
        except _Clash:
            conflicts.add(path)
            continue
        if merged != current:
            edits[path] = Edit(current, _with_permissions_of(current, merged))
    conflicts.update(path for path, edit in edits.items() if edit.after and _is_blocked(files, path, edits))
    if conflicts:
        raise Conflict(
            f"Cannot {action}: later edits conflict in {listing(conflicts)}. Nothing was changed. "
            "Move those edits aside and try again, or merge by hand from `depute diff`."
        )
    return edits


def _merge(current: File | None, edit: Edit) -> File | None:
    before, after = edit
    if current == before:
        return after
    if after in (current, before):
        return current
    if not (current and before and after) or SYMLINK in (current.mode, before.mode, after.mode):
        raise _Clash
    mode = after.mode if current.mode == before.mode else current.mode
    return File(mode, _merge_bytes(current.data, before.data, after.data), after.permissions)


def _merge_bytes(current: bytes, before: bytes, after: bytes) -> bytes:
    if current == before:
        return after
    if after in (current, before):
        return current
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sides = {"current": current, "before": before, "after": after}
        for side, data in sides.items():
            (folder / side).write_bytes(data)
        git = Git(folder).having(GIT_CEILING_DIRECTORIES=folder.parent)
        merged = git.run("merge-file", "--stdout", *sides, accept=ANY_EXIT_CODE)
    if merged.returncode:  # The number of conflicts, or 255 for a binary file.
        raise _Clash
    return merged.stdout


def _with_permissions_of(current: File | None, merged: File | None) -> File | None:
    """A private file stays private, although git would call it 0644."""
    if not current or not merged or current.permissions is None:
        return merged
    permissions = current.permissions
    if merged.mode != current.mode:
        readers = permissions & 0o444
        permissions = permissions | readers >> 2 if merged.mode == EXECUTABLE else permissions & ~0o111
    if merged.permissions is not None:  # Content that comes back is open to nobody new.
        permissions &= merged.permissions | ~0o077
    return replace(merged, permissions=permissions)


def _is_blocked(files: Files, path: str, edits: Mapping[str, Edit]) -> bool:
    """Whether something that is to stay sits above the path, below it, or in its place."""
    obstacles = [parent for parent in parents(path) if files.kind(parent) not in (None, stat.S_IFDIR)]
    if files.kind(path) and not edits[path].before:
        obstacles += files.below(path)
    return any(obstacle not in edits or edits[obstacle].after for obstacle in obstacles)
