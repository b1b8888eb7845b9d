"""Carrying one edit over to a file that may have changed since."""

import tempfile
from dataclasses import replace
from pathlib import Path

from depute_worker.workspace.files import Edit, File
from depute_worker.workspace.git.command import ANY_EXIT_CODE, Git
from depute_worker.workspace.git.objects import EXECUTABLE, SYMLINK

#: `git merge-file` exits with the number of conflicts up to this, and with more for a binary file.
_MOST_CONFLICTS = 127


class Clash(Exception):
    """Both sides changed the same thing."""

    def __init__(self, marked: File | None = None) -> None:
        #: Both sides between git's conflict markers, if they are text.
        self.marked = marked


def merge(current: File | None, edit: Edit, label: str = "") -> File | None:
    """`label` names the edit in conflict markers."""
    before, after = edit
    if current == before:
        return after
    if after in (current, before):
        return current
    if not (current and after) or SYMLINK in (current.mode, after.mode, before and before.mode):
        raise Clash
    mode = after.mode if before and current.mode == before.mode else current.mode
    data, conflicts = _merge_bytes(current.data, before.data if before else b"", after.data, label)
    merged = File(mode, data, after.permissions)
    if conflicts:
        raise Clash(merged if 0 < conflicts <= _MOST_CONFLICTS else None)
    if not before and current.mode != after.mode:
        raise Clash
    return merged


def _merge_bytes(current: bytes, before: bytes, after: bytes, label: str) -> tuple[bytes, int]:
    if current == before:
        return after, 0
    if after in (current, before):
        return current, 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sides = {"current": current, "before": before, "after": after}
        for side, data in sides.items():
            (folder / side).write_bytes(data)
        git = Git(folder).having(GIT_CEILING_DIRECTORIES=folder.parent)
        labels = ("-L", "yours", "-L", "before", "-L", label)
        merged = git.run("merge-file", "--stdout", *labels, *sides, accept=ANY_EXIT_CODE)
    return merged.stdout, merged.returncode


def with_permissions_of(current: File | None, merged: File | None) -> File | None:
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
